// Hooks the passes into the compiler's pipeline.
#include "line_tables.h"
#include "names.h"
#include "passes.h"
#include "streams.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>

using namespace llvm;

namespace tare {
namespace {

// In hexadecimal, so that `$(tare flags)` survives any file name. A digest of the contents follows a colon
// and is there for compiler caches alone.
cl::opt<std::string> filter_option("tare-filter", cl::desc("Tare's compile-time filter file"));
cl::opt<unsigned> loops_option("tare-loops", cl::desc("Levels of loops that Tare times as regions"));
cl::opt<bool> streams_option("tare-streams", cl::desc("Whether Tare samples the addresses that loops touch"));

// Runs even at -O0 and on optnone functions.
template <typename Code> struct Step : PassInfoMixin<Step<Code>> {
    using Action =
        std::function<bool(Code &, AnalysisManager<Code> &)>; // returns whether it changed the code
    explicit Step(Action action) : action(std::move(action)) {}
    PreservedAnalyses run(Code &code, AnalysisManager<Code> &analyses) {
        return action(code, analyses) ? PreservedAnalyses::none() : PreservedAnalyses::all();
    }
    static bool isRequired() { return true; }
    Action action;
};

// If the flag is given twice this runs twice, and the second catalog stays closed.
void register_passes(PassBuilder &pipeline) {
    InitializeNativeTargetAsmParser(); // the labels are assembly, for which Flang has no parser ready
    const auto catalog = std::make_shared<Catalog>();
    const Step<Module> place([=](Module &module, ModuleAnalysisManager &) {
        if (catalog->open(module, fromHex(StringRef(filter_option).split(':').first))) {
            keep_linker_names(module);
            place_marks(module, *catalog, loops_option);
        }
        return catalog->is_open();
    });
    const Step<Function> promote([=](Function &function, FunctionAnalysisManager &analyses) {
        return catalog->is_open() && !function.hasOptNone() && promote_marks(function, analyses);
    });
    const Step<Function> hide([=](Function &function, FunctionAnalysisManager &) {
        if (catalog->is_open())
            hide_marks(function);
        return false;
    });
    // The linker may not be able to load the plugin, so nothing is left for link-time optimisation.
    const Step<Module> lower([=](Module &module, ModuleAnalysisManager &) {
        if (catalog->is_open() && streams_option)
            sample_references(module, *catalog);
        if (catalog->is_open()) {
            lower_marks(module, *catalog);
            emit_line_tables(module);
            emit_unwind_tables(module);
        }
        *catalog = Catalog();
        for (Function &function : module)
            if (function.getFnAttribute(wanted_attribute).getValueAsString() ==
                "__cyg_profile_func_enter_bare")
                function.removeFnAttr(wanted_attribute);
        return true;
    });

    const auto always = [](const auto &step) {
        // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): the copy of the std::function owns it
        return [=](auto &passes, auto...) { passes.addPass(std::decay_t<decltype(step)>(step)); };
    };
    pipeline.registerPipelineStartEPCallback(always(place));
    pipeline.registerPipelineStartEPCallback([=](ModulePassManager &passes, OptimizationLevel level) {
        passes.addPass(Step<Module>([=](Module &module, ModuleAnalysisManager &) {
            catalog->compiler = describe_compiler(module, level, catalog->is_fortran());
            return false;
        }));
    });
    pipeline.registerPeepholeEPCallback(always(promote));
    pipeline.registerScalarOptimizerLateEPCallback(always(hide));
    pipeline.registerVectorizerStartEPCallback(always(promote));
    pipeline.registerOptimizerLastEPCallback(always(lower));
}

} // namespace
} // namespace tare

extern "C" LLVM_EXTERNAL_VISIBILITY void tare_register_passes(PassBuilder &pipeline) {
    tare::register_passes(pipeline);
}
