// Loops over GLib's arrays and over ranges of numbers.
#pragma once

#include <glib.h>

#define NEW(type, ...) ((type *)g_memdup2(&(type){__VA_ARGS__}, sizeof(type)))
#define NEW_ROWS(type) g_array_new(false, true, sizeof(type))
#define APPEND(rows, type, ...) g_array_append_vals(rows, &(type){__VA_ARGS__}, 1)

// `element` points to each element of a GArray in turn, or is each one of a GPtrArray.
#define TARE_FOR_EACH(type, element, array)                                                                  \
    for (type *element = (type *)(array)->data; element && element < (type *)(array)->data + (array)->len;   \
         element++)
#define TARE_FOR_EACH_POINTER(type, element, array)                                                          \
    for (type **element##_at = (type **)(array)->pdata, *element;                                            \
         element##_at - (type **)(array)->pdata < (array)->len && (element = *element##_at); element##_at++)

// Of an expression, for each `index` below `count`.
#define SUM(index, count, term) TARE_GATHER(double, index, count, 0, index##_result += (term))
#define ANY(index, count, condition)                                                                         \
    TARE_GATHER(bool, index, index##_result ? 0 : (count), false, index##_result = (condition))
#define TARE_GATHER(type, index, count, start, step)                                                         \
    ({                                                                                                       \
        type index##_result = start;                                                                         \
        for (uint32_t index = 0; index < (count); index += 1)                                                \
            step;                                                                                            \
        index##_result;                                                                                      \
    })

// Negative, 0 or positive, as for qsort.
#define TARE_COMPARE(left, right) (((left) > (right)) - ((left) < (right)))
