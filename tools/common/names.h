// C++ names for narrow columns. They lose what all of their kind share, and keep what tells them apart.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Each step makes the name shorter than the one before has left it. Returns false after the last.
bool abridge_name(GString *name, unsigned step);
