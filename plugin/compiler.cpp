#include "passes.h"

#include <llvm-c/Core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/TargetParser/Triple.h>

#include <map>

using namespace llvm;

namespace tare {

static std::string options_of(const Function &function) {
    const auto value = [&](StringRef name) { return function.getFnAttribute(name).getValueAsString(); };
    const StringRef cpu = value("target-cpu");
    std::string options;
    if (!cpu.empty() && cpu != "x86-64" && cpu != "generic") {
        options =
            (Triple(function.getParent()->getTargetTriple()).isX86() ? " -march=" : " -mcpu=") + cpu.str();
    } else {
        for (const std::string vectors : {"sse4.2", "avx", "avx2", "avx512f"}) // each implies those before it
            if (is_contained(split(value("target-features"), ','), "+" + vectors))
                options = " -m" + vectors;
    }
    const bool fast_math = value("no-nans-fp-math") == "true" && value("no-signed-zeros-fp-math") == "true";
    return fast_math ? options + " -ffast-math" : options;
}

std::string describe_compiler(const Module &module, OptimizationLevel level, const Catalog &catalog) {
    // Single functions may have a target of their own.
    std::map<std::string, unsigned> votes{{"", 0}};
    for (const Function &function : module)
        if (!function.isDeclaration())
            votes[options_of(function)]++;
    const char *link_time = catalog.link_time == LinkTime::full   ? " -flto"
                            : catalog.link_time == LinkTime::thin ? " -flto=thin"
                                                                  : "";
    unsigned major, minor, patch;
    LLVMGetVersion(&major, &minor, &patch);
    return formatv("{0} {1}.{2}.{3} -O{4}{5}{6}", catalog.is_fortran() ? "flang" : "clang", major, minor,
                   patch,
                   level.getSizeLevel() ? " sz"[level.getSizeLevel()] : "0123"[level.getSpeedupLevel()],
                   max_element(votes, less_second()) -> first, link_time);
}

} // namespace tare
