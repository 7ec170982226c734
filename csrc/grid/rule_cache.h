/* Kernels built from a rule and perhaps a user's expression. The most recently used are kept. */
#ifndef VX_GRID_RULE_CACHE_H
#define VX_GRID_RULE_CACHE_H

#include "cl/program.h"

typedef struct {
    const char *source; /* Embedded. */
    const char *kernel_name;
    const char *options;
    const char *parameters; /* A literal: those of the function `spread`, whose body is the expression. */
    const char *expression; /* May be NULL. The compiler's log calls it "spread". */
} vx_rule_text;

/* The kernel stays valid until it is given to vx_rule_return(), which also accepts NULL. */
vx_status vx_rule_take(vx_device *device, const vx_rule_text *text, const vx_kernel **kernel,
                       vx_error *error);
void vx_rule_return(const vx_kernel *kernel);

/* For tests. A new limit takes effect at the next build. */
size_t vx_rules_kept(void);
size_t vx_rules_swap_limit(size_t limit);

#endif
