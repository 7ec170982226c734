/* Runs a job of independent items in batches, on one device or on several at once. */
#ifndef VX_CL_TEAM_H
#define VX_CL_TEAM_H

#include "cl/device.h"

typedef struct {
    vx_device *devices[VX_MAX_DEVICES];
    unsigned count;
} vx_team;

typedef struct {
    /* Does items [first, first + count) on team->devices[member], and returns when their results are on the
     * host. Members run at the same time. A batch that fails is done again by another member. */
    vx_status (*run)(void *context, unsigned member, size_t first, size_t count, vx_error *error);
    void *context;
    size_t count;
    size_t min_batch; /* The least worth a launch; every batch starts at a multiple of it. */
    size_t max_batch; /* The most that fits each member's memory and a fraction of a second. */
} vx_team_job;

/* Shares the job among the members that can shorten it, by the speeds that earlier jobs showed. A member
 * whose device fails drops out with a note in error->warning, while any other is left. */
vx_status vx_team_run(const vx_team *team, const vx_team_job *job, vx_error *error);

/* The same by another clock than the wall's, so that tests need not wait. It gets the job's context, and
 * tells a member's time in seconds, or the whole job's for VX_WHOLE_TEAM. */
enum { VX_WHOLE_TEAM = VX_MAX_DEVICES };
typedef double (*vx_team_clock)(void *context, unsigned member);
vx_status vx_team_run_by(vx_team_clock clock, const vx_team *team, const vx_team_job *job, vx_error *error);

/* The members whose hardware is of the same class as the best one's. The others seldom get any work. */
vx_team vx_team_partners(const vx_team *team);

/* How many items of `item_bytes` each fit one allocation, and a quarter of the memory, on every member. */
size_t vx_team_capacity(const vx_team *team, size_t item_bytes);

#endif
