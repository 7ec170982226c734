#include "grid/rule_cache.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct entry {
    vx_kernel kernel; /* First, so that a kernel leads back to its entry. */
    cl_program program;
    const char *source, *parameters;
    char options[512];
    char *expression; /* Empty for none. */
    unsigned users;   /* The list is one of them. */
    struct entry *next;
} entry;

static struct {
    vx_mutex lock;
    entry *first; /* Most recently taken. */
    size_t limit;
} kept = {.lock = VX_MUTEX_INIT, .limit = 48};

static void destroy(entry *rule)
{
    vx_kernel_release(&rule->kernel);
    vx_program_release(rule->kernel.device, rule->program);
    free(rule->expression);
    free(rule);
}

void vx_rule_return(const vx_kernel *kernel)
{
    if (!kernel)
        return;
    entry *rule = (entry *)kernel;
    vx_lock(&kept.lock);
    const bool is_unused = --rule->users == 0;
    vx_unlock(&kept.lock);
    if (is_unused)
        destroy(rule); /* Queued launches hold their own references. */
}

static entry *find(const vx_device *device, const vx_rule_text *text, const char *expression)
{
    vx_lock(&kept.lock);
    entry **link = &kept.first;
    while (*link &&
           ((*link)->kernel.device != device || (*link)->source != text->source ||
            (*link)->parameters != text->parameters || strcmp((*link)->options, text->options) != 0 ||
            strcmp((*link)->expression, expression) != 0))
        link = &(*link)->next;
    entry *rule = *link;
    if (rule) {
        *link = rule->next;
        rule->next = kept.first;
        kept.first = rule;
        rule->users++;
    }
    vx_unlock(&kept.lock);
    return rule;
}

static void keep(entry *rule)
{
    vx_lock(&kept.lock);
    rule->users = 2;
    rule->next = kept.first;
    kept.first = rule;
    entry **link = &kept.first;
    for (size_t count = 0; *link && count < kept.limit; count++)
        link = &(*link)->next;
    const entry *dropped = *link;
    *link = NULL;
    vx_unlock(&kept.lock);
    while (dropped) {
        const entry *next = dropped->next;
        vx_rule_return(&dropped->kernel);
        dropped = next;
    }
}

size_t vx_rules_swap_limit(size_t limit)
{
    vx_lock(&kept.lock);
    const size_t previous = kept.limit;
    kept.limit = limit;
    vx_unlock(&kept.lock);
    return previous;
}

size_t vx_rules_kept(void)
{
    size_t count = 0;
    vx_lock(&kept.lock);
    for (const entry *rule = kept.first; rule; rule = rule->next)
        count++;
    vx_unlock(&kept.lock);
    return count;
}

static vx_status build(vx_device *device, const vx_rule_text *text, entry *rule, vx_error *error)
{
    /* An expression then rounds as NumPy's float32 does. Not every driver has the option for division. */
    char options[sizeof rule->options + 192];
    (void)snprintf(options, sizeof options, "-cl-std=CL1.2 -w -cl-single-precision-constant %s%s%s",
                   text->options, text->expression ? " -DHAS_EXPRESSION" : "",
                   device->info.is_nvidia ? " -DNVIDIA -cl-fp32-correctly-rounded-divide-sqrt" : "");
    const char *texts[] = {text->source,     "INLINE float spread(",
                           text->parameters, ") { return (\n#line 1 \"spread\"\n",
                           text->expression, "\n); }\n"};
    VX_CHECK(vx_program_build_locked(device, texts, text->expression ? VX_LEN(texts) : 1, options,
                                     &rule->program, error));
    return vx_kernel_create(device, rule->program, text->kernel_name, &rule->kernel, error);
}

vx_status vx_rule_take(vx_device *device, const vx_rule_text *text, const vx_kernel **kernel, vx_error *error)
{
    *kernel = NULL;
    VX_CHECK(vx_device_open(device, error));
    if (text->expression && !text->expression[0])
        return VX_FAIL(error, VX_ERROR_VALUE, "spread must not be empty");
    const char *expression = text->expression ? text->expression : "";
    entry *rule = find(device, text, expression);
    if (rule) {
        *kernel = &rule->kernel;
        return VX_OK;
    }

    rule = vx_allocate(1, sizeof *rule, error);
    if (!rule)
        return VX_ERROR_MEMORY;
    *rule = (entry){.kernel.device = device, .source = text->source, .parameters = text->parameters};
    (void)snprintf(rule->options, sizeof rule->options, "%s", text->options);
    const size_t bytes = strlen(expression) + 1;
    rule->expression = vx_allocate(bytes, 1, error);
    vx_lock(&device->build_lock);
    const vx_status status = rule->expression ? build(device, text, rule, error) : VX_ERROR_MEMORY;
    vx_unlock(&device->build_lock);
    if (status != VX_OK) {
        destroy(rule);
        return status;
    }
    memcpy(rule->expression, expression, bytes);
    keep(rule);
    *kernel = &rule->kernel;
    return VX_OK;
}
