#include "names.h"
#include "filter/fortran_names.h"
#include "filter/generated.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/Support/Path.h>

using namespace llvm;

namespace tare {

StringRef original_linker_name(StringRef name) {
    name.consume_front("\1");
    for (const StringRef suffix : {".specialized.", ".argprom", ".argelim", ".retelim"})
        name = name.split(suffix).first;
    return name;
}

bool is_outlined(StringRef linker_name) {
    return linker_name.contains(".omp");
}

bool is_compiler_made(StringRef linker_name, bool fortran) {
    if (is_outlined(linker_name))
        return true;
    if (fortran) // Flang writes a `main` that calls the main program, and helpers for intrinsics.
        return linker_name == "main" || linker_name.starts_with("_Fortran") ||
               linker_name.starts_with("fir.");
    return tare_is_generated(linker_name.str().c_str());
}

std::string display_name(StringRef linker_name, bool fortran) {
    if (!fortran)
        return demangle(linker_name);
    std::string name(2 * linker_name.size() + 8, '\0');
    tare_fortran_name(linker_name.str().c_str(), name.data(), name.size());
    return name.c_str();
}

std::string absolute_path(const DIScope *scope) {
    SmallString<256> path(sys::path::is_absolute(scope->getFilename()) ? "" : scope->getDirectory());
    sys::path::append(path, scope->getFilename());
    sys::path::remove_dots(path, true);
    return path.str().str();
}

} // namespace tare
