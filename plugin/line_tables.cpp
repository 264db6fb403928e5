#include "line_tables.h"
#include "tare/abi.h"

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/InstIterator.h>

using namespace llvm;

namespace tare {

void keep_linker_names(Module &module) {
    for (Function &function : module)
        if (DISubprogram *source = function.getSubprogram();
            source && source->getLinkageName().empty() && source->getName() != function.getName() &&
            source->getUnit() && source->getUnit()->getEmissionKind() != DICompileUnit::FullDebug)
            source->replaceLinkageName(MDString::get(module.getContext(), function.getName()));
}

// The flag has the compiler track lines in a unit that is not to be emitted. The kind of a unit is fixed, so
// another takes its place. Being "for profiling" makes it keep the functions' linker names and lines.
static DICompileUnit *with_line_tables(Module &module, const DICompileUnit &unit) {
    const bool asks = unit.getEmissionKind() == DICompileUnit::LineTablesOnly;
    return DIBuilder(module).createCompileUnit(
        unit.getSourceLanguage(), unit.getFile(), unit.getProducer(), unit.isOptimized(), unit.getFlags(), 0,
        asks ? unit.getSplitDebugFilename() : "", DICompileUnit::LineTablesOnly, 0,
        unit.getSplitDebugInlining(), true,
        asks ? unit.getNameTableKind() : DICompileUnit::DebugNameTableKind::None);
}

static void move_functions(Module &module, const DenseMap<DICompileUnit *, DICompileUnit *> &successors) {
    const auto move = [&](DISubprogram *source) {
        if (DICompileUnit *unit = source ? successors.lookup(source->getUnit()) : nullptr)
            source->replaceUnit(unit);
    };
    const auto move_all = [&](const DILocation *location) {
        for (; location; location = location->getInlinedAt())
            move(location->getScope()->getSubprogram());
    };
    for (Function &function : module) {
        move(function.getSubprogram());
        for (const Instruction &instruction : instructions(function)) {
            move_all(instruction.getDebugLoc());
            if (const MDNode *loop = instruction.getMetadata(LLVMContext::MD_loop))
                for (const MDOperand &operand : loop->operands())
                    move_all(dyn_cast_or_null<DILocation>(operand));
        }
    }
}

void emit_line_tables(Module &module) {
    NamedMDNode *list = module.getNamedMetadata("llvm.dbg.cu");
    if (!list)
        return;
    SmallVector<DICompileUnit *> units;
    DenseMap<DICompileUnit *, DICompileUnit *> successors;
    for (MDNode *node : SmallVector<MDNode *>(list->operands())) {
        auto *unit = cast<DICompileUnit>(node);
        const auto kind = unit->getEmissionKind();
        if (kind == DICompileUnit::NoDebug || kind == DICompileUnit::LineTablesOnly)
            unit = successors[unit] = with_line_tables(module, *unit);
        enum { producer_operand = 1 };
        unit->replaceOperandWith(
            producer_operand,
            MDString::get(module.getContext(), (unit->getProducer() + TARE_PRODUCER_MARK).str()));
        units.push_back(unit);
    }
    move_functions(module, successors);
    list->clearOperands();
    for (DICompileUnit *unit : units)
        list->addOperand(unit);
}

// Flang leaves them out of functions that cannot throw.
void emit_unwind_tables(Module &module) {
    for (Function &function : module)
        if (!function.isDeclaration() && !function.hasFnAttribute(Attribute::Naked))
            function.setUWTableKind(UWTableKind::Async);
}

} // namespace tare
