#include "catalog.h"
#include "names.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/TargetParser/Triple.h>

using namespace llvm;

namespace tare {

static void diagnose(void *context, bool is_error, const char *message) {
    if (is_error)
        static_cast<LLVMContext *>(context)->emitError(Twine("tare: ") + message);
    else // Not a compiler warning: -Werror must not fail a build that works without the flag.
        errs() << "tare: " << message << "\n";
}

static void collect_callees(const Function *function, StringMap<bool> &found) {
    if (!function || !found.try_emplace(function->getName(), true).second)
        return;
    for (const Instruction &instruction : instructions(function))
        if (const auto *call = dyn_cast<CallBase>(&instruction))
            collect_callees(call->getCalledFunction(), found);
}

bool Catalog::open(Module &module, const std::string &filter_path) {
    *this = Catalog();
    const Triple target(module.getTargetTriple());
    const bool supported = target.getArch() == Triple::x86_64 || target.getArch() == Triple::aarch64;
    if (!supported || !target.isOSLinux() || target.isX32() || module.getNamedMetadata("tare.instrumented"))
        return false;
    if (!filter_path.empty()) {
        filter.reset(tare_filter_load(filter_path.c_str(), diagnose, &module.getContext()));
        if (!filter)
            return false;
    }
    module.getOrInsertNamedMetadata("tare.instrumented");
    fortran = module.getSourceFileName() == "FIRModule";
    link_time = module.getModuleFlag("ThinLTO")              ? LinkTime::full // with the value 0
                : module.getModuleFlag("EnableSplitLTOUnit") ? LinkTime::thin
                                                             : LinkTime::none;
    for (const GlobalIFunc &indirect : module.ifuncs())
        collect_callees(indirect.getResolverFunction(), before_relocation);
    return opened = true;
}

// Its callers rely on registers that the runtime does not keep, and that it may be compiled not to touch.
static bool keeps_all_registers(const Function &function) {
    return function.hasFnAttribute("no_caller_saved_registers") ||
           function.getCallingConv() == CallingConv::X86_INTR ||
           function.getCallingConv() == CallingConv::PreserveAll;
}

bool Catalog::may_hold_probes(const Function &function) const {
    return !function.isDeclaration() && !function.hasFnAttribute(Attribute::Naked) &&
           !keeps_all_registers(function) && !before_relocation.contains(function.getName());
}

tare_filter_subject Catalog::subject(const Region &region) const {
    return {region.name.c_str(), region.linker_name.c_str(),
            region.file.empty() ? nullptr : region.file.c_str(), fortran, true};
}

// The flag asks Clang to set this attribute on every function without `no_instrument_function`.
static bool user_opted_out(const Function &function, bool fortran) {
    return !fortran && !function.hasFnAttribute(wanted_attribute);
}

std::optional<unsigned> Catalog::region_of(const Function &function) {
    const StringRef linker_name = original_linker_name(function.getName());
    auto [known, is_new] = by_linker_name.try_emplace(linker_name);
    if (!is_new || !may_hold_probes(function) || user_opted_out(function, fortran) ||
        is_compiler_made(linker_name, fortran))
        return known->second;

    const DISubprogram *source = function.getSubprogram();
    Region region{display_name(linker_name, fortran), linker_name.str(), source ? absolute_path(source) : "",
                  source ? source->getLine() : 0, TARE_REGION_FUNCTION};
    const tare_filter_subject asked = subject(region);
    if (!filter || tare_filter_decide(filter.get(), &asked).kept) {
        known->second = regions.size();
        regions.push_back(std::move(region));
    }
    return known->second;
}

std::optional<unsigned> Catalog::holder_of(const Function &function) const {
    const std::optional<unsigned> region = by_linker_name.lookup(original_linker_name(function.getName()));
    return region && regions[*region].loop_count && may_hold_probes(function) ? region : std::nullopt;
}

unsigned Catalog::timed_loop_levels(unsigned region) {
    const tare_filter_subject asked = subject(regions[region]);
    return filter ? tare_filter_loop_levels(filter.get(), &asked) : 0;
}

unsigned Catalog::add_loop(unsigned region, const DILocation *start, std::pair<unsigned, unsigned> end) {
    loops.push_back({region,
                     start ? absolute_path(start->getScope()) : regions[region].file,
                     start ? start->getLine() : 0,
                     regions[region].loop_count++,
                     {start ? start->getColumn() : 0, end.first, end.second}});
    return loops.size() - 1;
}

void Catalog::estimate(const Shares &shares) {
    for (const auto &[key, factor] : shares)
        ((key & 7) == TARE_CALLS ? regions[key >> 3].is_estimated : loops[key >> 3].is_estimated) = true;
}

unsigned Catalog::add_loop_region(unsigned loop) {
    const SourceLoop &source = loops[loop];
    const std::string line = std::to_string(source.line);
    regions.push_back({"loop at line " + line + " of " + regions[source.region].name,
                       regions[source.region].linker_name + ".loop." + std::to_string(source.ordinal),
                       source.file, source.line, TARE_REGION_LOOP});
    return regions.size() - 1;
}

} // namespace tare
