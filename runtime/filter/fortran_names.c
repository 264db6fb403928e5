#include "filter/fortran_names.h"

#include <stdio.h>
#include <string.h>

// Each scope is one capital letter and a lower-case name, which the main program lacks.
static void name_scopes(const char *scopes, char *name, size_t size) {
    *name = '\0';
    for (size_t length; *scopes; scopes += length) {
        length = strcspn(++scopes, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        snprintf(name + strlen(name), size - strlen(name), "%s%.*s", *name ? "::" : "",
                 length ? (int)length : 4, length ? scopes : "main");
    }
}

void tare_fortran_name(const char *linker_name, char *name, size_t size) {
    const size_t length = strlen(linker_name);
    const char *module_end = strncmp(linker_name, "__", 2) == 0 ? strstr(linker_name + 2, "_MOD_") : NULL;
    if (strcmp(linker_name, "_QQmain") == 0 || strcmp(linker_name, "MAIN__") == 0)
        snprintf(name, size, "main");
    else if (strncmp(linker_name, "_Q", 2) == 0)
        name_scopes(linker_name + 2, name, size);
    else if (module_end)
        snprintf(name, size, "%.*s::%s", (int)(module_end - linker_name - 2), linker_name + 2,
                 module_end + strlen("_MOD_"));
    else
        snprintf(name, size, "%.*s", (int)(length - (length && linker_name[length - 1] == '_')), linker_name);
}
