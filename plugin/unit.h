// The data that one translation unit hands to the runtime (tare/abi.h), and the code that reaches its slots.
#pragma once

#include "catalog.h"
#include "marks.h"

#include <llvm/IR/IRBuilder.h>

#include <map>

namespace tare {

class Unit {
public:
    Unit(llvm::Module &module, const Catalog &catalog);

    unsigned add_probe(uint32_t region, const Shares &shares);
    unsigned add_counter(const Shares &shares);
    // The key of the chain of inlined regions at this location.
    uint64_t chain_key(const llvm::DILocation *location);

    llvm::Value *block_address(llvm::IRBuilderBase &builder); // of the thread's slots
    llvm::Value *probe_address(llvm::IRBuilderBase &builder, unsigned probe);
    // Returns the new value.
    llvm::Value *add_to(llvm::IRBuilderBase &builder, llvm::Value *address, llvm::Value *amount);
    void add_to_counter(llvm::IRBuilderBase &builder, llvm::Value *block, unsigned counter,
                        llvm::Value *amount);

    // The arguments that both enter functions take: module, index, cell, function.
    llvm::SmallVector<llvm::Value *> enter_arguments(llvm::IRBuilderBase &builder, unsigned probe,
                                                     llvm::Constant *function);
    // Those that follow the function's own in a call of tare_twin.
    llvm::SmallVector<llvm::Value *> twin_arguments(llvm::IRBuilderBase &builder, unsigned probe,
                                                    llvm::Constant *function);
    llvm::FunctionCallee runtime_function(llvm::StringRef name, llvm::Type *result,
                                          llvm::ArrayRef<llvm::Value *> arguments);
    llvm::CallInst *call_runtime(llvm::IRBuilderBase &builder, llvm::StringRef name, llvm::Type *result,
                                 llvm::ArrayRef<llvm::Value *> arguments);

    // After the last probe and before the first counter, whose place depends on their number.
    void close_probes() { counters_start = probes.size() * sizeof(tare_probe); }
    void finish();

private:
    llvm::GlobalVariable *data_about(const llvm::Constant &function, llvm::Constant *contents);
    llvm::Value *cell_address(llvm::IRBuilderBase &builder);
    uint32_t chain_of(const llvm::DILocation *location);
    std::string table() const;

    llvm::Module &module;
    const Catalog &catalog;
    const bool is_library;
    llvm::GlobalVariable *descriptor, *spare, *cell;
    llvm::MDNode *cell_type = nullptr, *slot_type = nullptr; // for alias analysis
    size_t counters_start = 0;
    std::vector<std::pair<uint32_t, Shares>> probes;
    std::map<Shares, unsigned> counters;
    std::vector<tare_chain> chains;
    llvm::DenseMap<std::pair<uint32_t, uint32_t>, uint32_t> chain_numbers; // by region and outer chain
};

} // namespace tare
