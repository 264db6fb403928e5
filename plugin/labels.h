// Lets the runtime tell from an address which inlined regions are open. The labels add no instructions.
#pragma once

#include "unit.h"

namespace tare {

void label_inlined_code(llvm::Function &function, Unit &unit, bool has_link_time);

} // namespace tare
