// The regions and loops of one translation unit, kept from the first pass to the last.
#pragma once

#include "filter/filter.h"
#include "marks.h"

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Module.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace tare {

struct Region {
    std::string name, linker_name, file;
    unsigned line;
    tare_region_kind kind;
    unsigned loop_count = 0;
    bool is_estimated = false;
};

struct SourceLoop {
    unsigned region;
    std::string file;
    unsigned line, ordinal;
    tare_loop_extent extent;
    bool is_estimated = false;
};

enum class LinkTime { none, thin, full }; // what optimisation the linker will do

class Catalog {
public:
    // False if this unit is not to be instrumented: it already is, it is for a GPU, or the filter is bad.
    bool open(llvm::Module &module, const std::string &filter_path);
    bool is_open() const { return opened; }
    bool is_fortran() const { return fortran; }

    // Whether the function may touch the runtime and thread-local data at all.
    bool may_hold_probes(const llvm::Function &function) const;
    // None for functions that the compiler made or the user left out.
    std::optional<unsigned> region_of(const llvm::Function &function);
    // The same if its source has loops.
    std::optional<unsigned> holder_of(const llvm::Function &function) const;
    unsigned timed_loop_levels(unsigned region);

    unsigned add_loop(unsigned region, const llvm::DILocation *start, std::pair<unsigned, unsigned> end);
    unsigned add_loop_region(unsigned loop);
    // These counts have given way to the optimiser.
    void estimate(const Shares &shares);

    std::string compiler; // with its options
    LinkTime link_time = LinkTime::none;
    bool is_exact = false; // counts matter more than unchanged code
    std::vector<Region> regions;
    std::vector<SourceLoop> loops;
    llvm::DenseMap<const llvm::DISubprogram *, unsigned> inlinable; // regions that stay so when inlined

private:
    tare_filter_subject subject(const Region &region) const;

    bool opened = false, fortran = false;
    std::unique_ptr<tare_filter, void (*)(tare_filter *)> filter{nullptr, tare_filter_free};
    llvm::StringMap<std::optional<unsigned>> by_linker_name;
    llvm::StringMap<bool> before_relocation;
};

} // namespace tare
