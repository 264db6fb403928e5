// Manual pages and shell completions, made from the tables of commands and options when Tare is built.
#pragma once

#include "common/text.h"

// Without a command, the page is that of `tare` itself.
GString *manual_page(const struct command *command);
GString *bash_completion(void), *zsh_completion(void), *fish_completion(void);
