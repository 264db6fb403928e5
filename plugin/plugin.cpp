// Hooks the passes into the compiler's pipeline.
#include "line_tables.h"
#include "names.h"
#include "passes.h"
#include "streams.h"
#include "vectorizer.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Transforms/Vectorize/LoopVectorize.h>

using namespace llvm;

namespace tare {
namespace {

// In hexadecimal, so that `$(tare flags)` survives any file name. A digest of the contents follows a colon
// and is there for compiler caches alone.
cl::opt<std::string> filter_option("tare-filter", cl::desc("Tare's compile-time filter file"));
cl::opt<unsigned> loops_option("tare-loops", cl::desc("Levels of loops that Tare times as regions"));
cl::opt<bool> streams_option("tare-streams", cl::desc("Whether Tare samples the addresses that loops touch"));
cl::opt<bool> exact_option("tare-exact",
                           cl::desc("Whether Tare counts exactly even where that changes the code"));

// Runs even at -O0 and on optnone functions.
template <typename Code> struct Step : PassInfoMixin<Step<Code>> {
    using Action =
        std::function<bool(Code &, AnalysisManager<Code> &)>; // returns whether it changed the code
    explicit Step(Action action, PreservedAnalyses kept = PreservedAnalyses::none())
        : action(std::move(action)), kept(std::move(kept)) {}
    PreservedAnalyses run(Code &code, AnalysisManager<Code> &analyses) {
        return action(code, analyses) ? kept : PreservedAnalyses::all();
    }
    static bool isRequired() { return true; }
    Action action;
    PreservedAnalyses kept;
};

struct PromoteInLoop : PassInfoMixin<PromoteInLoop> {
    PreservedAnalyses run(Loop &loop, LoopAnalysisManager &, LoopStandardAnalysisResults &results,
                          LPMUpdater &) const {
        LoopAnalyses analyses(results);
        const bool changed = catalog->is_open() && !loop.getHeader()->getParent()->isPresplitCoroutine() &&
                             promote_marks(loop, analyses, *catalog);
        return changed ? getLoopPassPreservedAnalyses() : PreservedAnalyses::all();
    }
    std::shared_ptr<Catalog> catalog;
};

// Unswitching takes a constant test out of a loop only if nothing with an effect precedes it.
bool may_be_unswitched(const Loop &loop) {
    return loop.isInnermost() && any_of(loop.blocks(), [&](const BasicBlock *block) {
               const auto *test = dyn_cast<BranchInst>(block->getTerminator());
               if (!test || !test->isConditional() || !loop.isLoopExiting(block))
                   return false;
               const auto *computed = dyn_cast<CmpInst>(test->getCondition());
               return computed ? loop.hasLoopInvariantOperands(computed)
                               : loop.isLoopInvariant(test->getCondition());
           });
}

struct State {
    Catalog catalog;
    FunctionAnalysisManager *analyses = nullptr;
    Carriers carriers;
    bool has_profile = false;
    std::optional<NotedLoops> noted; // until the profile has been dealt with
};

bool is_profile_pass(StringRef name) {
    return name.contains("PGOInstrumentationUse") || name.contains("PGOInstrumentationGen");
}

// The builder does not tell its options, but it will build the same passes again.
bool has_profile(PassBuilder &pipeline, OptimizationLevel level) {
    std::string names;
    raw_string_ostream stream(names);
    if (level != OptimizationLevel::O0)
        pipeline.buildModuleSimplificationPipeline(level, ThinOrFullLTOPhase::None)
            .printPipeline(stream, [](StringRef name) { return name; });
    return is_profile_pass(names);
}

// No extension point is next to the vectoriser or the profile's pass, but each pass is announced.
void watch_passes(PassBuilder &pipeline, const std::shared_ptr<State> &state) {
    const auto vectorized = [=](StringRef pass, const Any &code) {
        return state->catalog.is_open() && pass == LoopVectorizePass::name()
                   ? const_cast<Function *>(any_cast<const Function *>(code))
                   : nullptr;
    };
    PassInstrumentationCallbacks *callbacks = pipeline.getPassInstrumentationCallbacks();
    if (!callbacks)
        return;
    pipeline.registerAnalysisRegistrationCallback(
        [=](FunctionAnalysisManager &analyses) { state->analyses = &analyses; });
    callbacks->registerBeforeNonSkippedPassCallback([=](StringRef pass, const Any &code) {
        if (Function *function = vectorized(pass, code); function && !state->catalog.is_exact)
            state->carriers.before_vectorizer(*function, *state->analyses);
    });
    callbacks->registerAfterPassCallback([=](StringRef pass, const Any &code, const PreservedAnalyses &) {
        if (Function *function = vectorized(pass, code))
            state->carriers.after_vectorizer(*function, *state->analyses, state->catalog);
        if (state->noted && is_profile_pass(pass) && !pass.ends_with("CreateVar")) {
            Module &module = *const_cast<Module *>(any_cast<const Module *>(code));
            place_marks(module, state->catalog, loops_option, &*state->noted);
            state->noted.reset();
            for (Function &function : module)
                state->analyses->invalidate(function, PreservedAnalyses::none());
        }
    });
}

// If the flag is given twice this runs twice, and the second catalog stays closed.
void register_passes(PassBuilder &pipeline) {
    InitializeNativeTargetAsmParser(); // the labels are assembly, for which Flang has no parser ready
    const auto state = std::make_shared<State>();
    const std::shared_ptr<Catalog> catalog(state, &state->catalog);
    const Step<Module> place([=](Module &module, ModuleAnalysisManager &) {
        if (catalog->open(module, fromHex(StringRef(filter_option).split(':').first))) {
            catalog->is_exact = exact_option;
            keep_linker_names(module);
            if (state->has_profile && state->analyses && !exact_option)
                state->noted = note_loops(module, *catalog);
            else
                place_marks(module, *catalog, loops_option);
        }
        return catalog->is_open();
    });
    const Step<Function> promote(
        [=](Function &function, FunctionAnalysisManager &analyses) {
            if (!catalog->is_open())
                return false;
            const bool has_promoted = promote_marks(function, analyses, *catalog);
            return step_aside(function, analyses, *catalog) || has_promoted;
        },
        PreservedAnalyses::allInSet<CFGAnalyses>());
    const Step<Function> sum_early([=](Function &function, FunctionAnalysisManager &analyses) {
        return catalog->is_open() && sum_marks(function, analyses, *catalog, may_be_unswitched);
    });
    const Step<Function> sum([=](Function &function, FunctionAnalysisManager &analyses) {
        return catalog->is_open() && catalog->is_exact &&
               sum_marks(function, analyses, *catalog, [](const Loop &loop) { return loop.isInnermost(); });
    });
    const Step<Function> hide([=](Function &function, FunctionAnalysisManager &) {
        if (catalog->is_open())
            hide_marks(function);
        return false;
    });
    // The linker may not be able to load the plugin, so nothing is left for link-time optimisation.
    const Step<Module> lower([=](Module &module, ModuleAnalysisManager &analyses) {
        if (catalog->is_open() && streams_option)
            sample_references(module, *catalog);
        if (catalog->is_open()) {
            lower_marks(module, *catalog,
                        analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager());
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
    pipeline.registerPipelineStartEPCallback(
        [=, &pipeline](ModulePassManager &passes, OptimizationLevel level) {
            state->has_profile = has_profile(pipeline, level);
            passes.addPass(Step<Module>([=](Module &module, ModuleAnalysisManager &) {
                catalog->compiler = describe_compiler(module, level, *catalog);
                return false;
            }));
        });
    pipeline.registerPeepholeEPCallback(always(promote));
    pipeline.registerPeepholeEPCallback(always(sum_early));
    pipeline.registerScalarOptimizerLateEPCallback(always(hide));
    pipeline.registerVectorizerStartEPCallback(always(promote));
    pipeline.registerVectorizerStartEPCallback(always(sum));
    pipeline.registerLateLoopOptimizationsEPCallback(always(PromoteInLoop{{}, catalog}));
    watch_passes(pipeline, state);
    pipeline.registerOptimizerLastEPCallback(always(lower));
}

} // namespace
} // namespace tare

extern "C" LLVM_EXTERNAL_VISIBILITY void tare_register_passes(PassBuilder &pipeline) {
    tare::register_passes(pipeline);
}
