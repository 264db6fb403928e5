#include "openmp.h"
#include "names.h"

#include <llvm/Analysis/ValueTracking.h>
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

static Value *is_first(IRBuilderBase &builder, StringRef number) {
    CallInst *call = builder.CreateCall(
        builder.GetInsertBlock()->getModule()->getOrInsertFunction(number, builder.getInt32Ty()));
    call->setDoesNotThrow();
    return builder.CreateIsNull(call);
}

// The task of a taskloop that starts with its first iteration.
static Value *is_first_task(IRBuilderBase &builder) {
    BasicBlock &before = *builder.GetInsertBlock();
    if (!before.getParent()->getName().starts_with(".omp_outlined."))
        return nullptr;
    for (Instruction &instruction : reverse(before))
        if (auto *load = dyn_cast<LoadInst>(&instruction);
            load && load->getPointerOperand()->getName() == ".lb..addr")
            return builder.CreateZExt(builder.CreateIsNull(load), builder.getInt64Ty());
    return nullptr;
}

Value *shared_entry(IRBuilderBase &builder, BasicBlock &header, const DominatorTree &dominators) {
    if (!header.getName().starts_with("omp") || !dominators.getNode(&header))
        return nullptr;
    if (Value *first = is_first_task(builder))
        return first;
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
            Value *first = is_first(builder, "omp_get_thread_num");
            if (header.getModule()->getFunction("__kmpc_fork_teams"))
                first = builder.CreateAnd(first, is_first(builder, "omp_get_team_num"));
            return builder.CreateZExt(first, builder.getInt64Ty());
        }
    }
    return nullptr;
}

static bool starts_construct(StringRef callee) {
    static constexpr StringLiteral starts[] = {"fork_call",
                                               "fork_teams",
                                               "serialized_parallel",
                                               "for_static_init",
                                               "dispatch_init",
                                               "single",
                                               "mas",
                                               "barrier",
                                               "critical",
                                               "ordered",
                                               "omp_task_begin",
                                               "omp_task_with",
                                               "omp_taskwait",
                                               "taskloop",
                                               "end_taskgroup",
                                               "cancel_barrier"};
    if (callee == "__kmpc_omp_task" ||
        ((callee.starts_with("omp_set_") || callee.starts_with("omp_test_")) && callee.contains("_lock")))
        return true;
    return callee.consume_front("__kmpc_") &&
           any_of(starts, [&](StringRef start) { return callee.starts_with(start); });
}

// Flang's calls can have no location, or that of the code inside. Their first argument has the directive's,
// as ";FILE;FUNCTION;LINE;COLUMN;;".
static unsigned declared_line(const CallBase &call) {
    enum { TEXT = 4 }; // of libomp's ident_t
    const auto *place = call.arg_empty() ? nullptr : dyn_cast<GlobalVariable>(call.getArgOperand(0));
    const Constant *field =
        place && place->hasInitializer() ? place->getInitializer()->getAggregateElement(TEXT) : nullptr;
    StringRef text;
    unsigned line = 0;
    if (field && getConstantStringInfo(field, text))
        text.drop_back(2).rsplit(';').first.rsplit(';').second.getAsInteger(10, line);
    return line;
}

void note_openmp_places(Function &function, bool is_fortran) {
    Module &module = *function.getParent();
    for (Instruction &instruction : instructions(function)) {
        if (!starts_construct(callee_of(instruction)))
            continue;
        const DILocation *location = instruction.getDebugLoc();
        const DIScope *scope = location ? location->getScope() : function.getSubprogram();
        const unsigned line = (is_fortran ? declared_line(cast<CallBase>(instruction)) : 0)
                                  ?: location ? location->getLine()
                                              : 0;
        if (!scope || !line)
            continue;
        IRBuilder<> builder(&instruction);
        auto *place = cast<GlobalVariable>(module.getOrInsertGlobal("tare_openmp_place", builder.getPtrTy()));
        place->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
        builder.CreateStore(builder.CreateGlobalString(absolute_path(scope) + ":" + std::to_string(line)),
                            builder.CreateThreadLocalAddress(place));
    }
}

} // namespace tare
