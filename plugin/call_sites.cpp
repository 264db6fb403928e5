#include "call_sites.h"
#include "names.h"
#include "tare/abi.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Regex.h>

using namespace llvm;

namespace tare {

// By the start of the name, which Fortran has in lower case.
static bool may_wait(StringRef callee) {
    if (!callee.starts_with_insensitive("mpi_") && !callee.starts_with("shmem_"))
        return false;
    static const Regex names(
        "^mpi_([brs]?send|m?recv|wait|test|request_get|i?m?probe|barrier|bcast|neighbor|all|"
        "gather|scatter|reduce|(ex)?scan|finalize|win_(fence|start|wait|test|create|all|free)|"
        "comm_(dup|split|create|free)|(cart|graph|dist_graph)_create)|"
        "^shmem_(barrier|sync|broadcast|f?collect|alltoall|set_lock|.*(wait|test|to_all))",
        Regex::IgnoreCase);
    return names.match(callee);
}

void note_call_sites(Function &function) {
    for (Instruction &instruction : instructions(function)) {
        const auto *call = dyn_cast<CallBase>(&instruction);
        const DILocation *location = instruction.getDebugLoc();
        if (!call || !location || !location->getLine() || !may_wait(call->getCalledOperand()->getName()))
            continue;
        IRBuilder<> builder(&instruction);
        auto *site = cast<GlobalVariable>(
            function.getParent()->getOrInsertGlobal("tare_call_site", builder.getInt64Ty()));
        site->setThreadLocalMode(GlobalValue::InitialExecTLSModel);
        const uint64_t file = tare_file_hash(absolute_path(location->getScope()).c_str());
        builder.CreateStore(builder.getInt64(file << 32 | location->getLine()),
                            builder.CreateThreadLocalAddress(site));
    }
}

} // namespace tare
