#include "openmp.h"
#include "names.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

using namespace llvm;

namespace tare {

Function &outlined_from(Function &function) {
    Function *owner = &function;
    for (unsigned depth = 0; depth < 64 && is_outlined(owner->getName()); depth++) {
        const auto user = find_if(owner->users(), [](const User *found) { return isa<Instruction>(found); });
        if (user == owner->user_end())
            break;
        owner = cast<Instruction>(*user)->getFunction();
    }
    return *owner;
}

static StringRef callee_of(const Instruction &instruction) {
    const auto *call = dyn_cast<CallBase>(&instruction);
    return call ? call->getCalledOperand()->getName() : "";
}

void declare_worksharing(Module &module) {
    enum { FLAGS = 1, LOOP = 0x200, ANY_KIND = 0xe00 }; // of libomp's ident_t
    for (Function &callee : module) {
        if (!callee.getName().starts_with("__kmpc_for_static_init"))
            continue;
        for (User *user : callee.users()) {
            auto *place = isa<CallBase>(user) ? dyn_cast<GlobalVariable>(user->getOperand(0)) : nullptr;
            auto *old = place && place->hasInitializer() ? dyn_cast<ConstantStruct>(place->getInitializer())
                                                         : nullptr;
            const auto *flags =
                old ? dyn_cast_or_null<ConstantInt>(old->getAggregateElement(FLAGS)) : nullptr;
            if (!flags || flags->getZExtValue() & ANY_KIND)
                continue;
            SmallVector<Constant *> fields;
            for (unsigned i = 0; i < old->getNumOperands(); i++)
                fields.push_back(old->getOperand(i));
            fields[FLAGS] = ConstantInt::get(flags->getType(), flags->getZExtValue() | LOOP);
            place->setInitializer(ConstantStruct::get(old->getType(), fields));
        }
    }
}

Value *shared_entry(IRBuilderBase &builder, BasicBlock &header, const DominatorTree &dominators) {
    if (!header.getName().starts_with("omp") || !dominators.getNode(&header))
        return nullptr;
    for (const DomTreeNode *node = dominators.getNode(&header)->getIDom(); node; node = node->getIDom()) {
        BasicBlock *block = node->getBlock();
        // Past these is an earlier loop, or the one around this `simd` loop.
        if (block->getName().starts_with("omp.inner.for.") || block->getName().starts_with("omp_loop.cond"))
            return nullptr;
        for (Instruction &instruction : reverse(*block)) {
            const StringRef callee = callee_of(instruction);
            if (callee.starts_with("__kmpc_for_static_fini"))
                return nullptr;
            if (!callee.starts_with("__kmpc_for_static_init") && !callee.starts_with("__kmpc_dispatch_init"))
                continue;
            const bool may_be_skipped =
                block->getName().starts_with("omp.precond.then") && block->getSinglePredecessor();
            builder.SetInsertPoint(may_be_skipped ? block->getSinglePredecessor()->getTerminator()
                                                  : &instruction);
            FunctionCallee number =
                header.getModule()->getOrInsertFunction("omp_get_thread_num", builder.getInt32Ty());
            CallInst *call = builder.CreateCall(number);
            call->setDoesNotThrow();
            return builder.CreateZExt(builder.CreateIsNull(call), builder.getInt64Ty());
        }
    }
    return nullptr;
}

static bool starts_construct(StringRef callee) {
    static constexpr StringLiteral starts[] = {"fork_call",       "serialized_parallel",
                                               "for_static_init", "dispatch_init",
                                               "single",          "mas",
                                               "barrier",         "critical",
                                               "ordered",         "omp_task_begin",
                                               "omp_task_with",   "omp_taskwait",
                                               "taskloop",        "end_taskgroup",
                                               "cancel_barrier"};
    if (callee == "__kmpc_omp_task" ||
        ((callee.starts_with("omp_set_") || callee.starts_with("omp_test_")) && callee.contains("_lock")))
        return true;
    return callee.consume_front("__kmpc_") &&
           any_of(starts, [&](StringRef start) { return callee.starts_with(start); });
}

void note_openmp_places(Function &function) {
    Module &module = *function.getParent();
    for (Instruction &instruction : instructions(function)) {
        const DILocation *location = instruction.getDebugLoc();
        if (!location || !location->getLine() || !starts_construct(callee_of(instruction)))
            continue;
        IRBuilder<> builder(&instruction);
        auto *place = cast<GlobalVariable>(module.getOrInsertGlobal("tare_openmp_place", builder.getPtrTy()));
        place->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
        builder.CreateStore(builder.CreateGlobalString(absolute_path(location->getScope()) + ":" +
                                                       std::to_string(location->getLine())),
                            builder.CreateThreadLocalAddress(place));
    }
}

} // namespace tare
