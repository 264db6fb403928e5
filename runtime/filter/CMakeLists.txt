add_library(tare_filter OBJECT fortran_names.c load.c match.c names.c rules.c scorep.c tau.c)
