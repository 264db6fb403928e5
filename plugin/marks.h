// Marks stand for probes while the optimiser runs. They are calls of llvm.annotation, which costs nothing in
// LLVM's cost models and aliases no memory of the program's, but is never dropped or speculated. So each
// transformation keeps the counts exact without knowing about them.
#pragma once

#include "tare/abi.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/IR/IRBuilder.h>

#include <map>
#include <optional>

namespace tare {

enum class MarkKind : unsigned {
    calls = TARE_CALLS, // these three add their operand, times their factor, to a count
    entries = TARE_ENTRIES,
    iterations = TARE_ITERATIONS,
    enter, // counts a call and may time it; yields a token, 0 for "not timed"
    leave, // takes that token
};

struct Mark {
    llvm::CallInst *call;
    MarkKind kind;
    unsigned subject; // a region or a loop of the catalog
    uint32_t factor = 1;

    bool is_count() const { return kind < MarkKind::enter; }
    llvm::Value *operand() const { return call->getArgOperand(0); }
    unsigned key() const { return subject << 3 | static_cast<unsigned>(kind); }
    void erase() const; // the tokens of an erased `enter` become 0
};

// The operand defaults to 1.
llvm::CallInst *add_mark(llvm::IRBuilderBase &builder, MarkKind kind, unsigned subject,
                         llvm::Value *operand = nullptr, uint32_t factor = 1);
std::optional<Mark> as_mark(llvm::Instruction &instruction);
llvm::SmallVector<Mark> marks_in(llvm::Function &function);

using Shares = std::map<unsigned, uint32_t>;            // the factor of each key
using Amounts = llvm::MapVector<llvm::Value *, Shares>; // constants are shares of the amount 1

void add_amount(Amounts &amounts, const Mark &count);
// Erases the counts of a block without calls, and returns them.
Amounts take_counts(llvm::BasicBlock &block);
void add_counts(llvm::IRBuilderBase &builder, llvm::Value *amount, const Shares &shares);

// Puts `enter` at the start of the function and `leave` before each return.
llvm::CallInst *mark_function(llvm::Function &function, unsigned region);

// Changes what the inliner charges for this call.
void set_inline_cost(llvm::CallBase &call, int cost);

// At the start of the function, after its stack slots, with its own source line.
void move_to_start(llvm::IRBuilderBase &builder, llvm::Function &function);

} // namespace tare
