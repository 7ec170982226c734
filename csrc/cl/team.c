#include "cl/team.h"

#include "base/memory.h"

#include <stdio.h>

typedef struct {
    size_t first, count;
} batch;

typedef struct {
    vx_error error;
    double rate; /* Items a second; 0 before its first batch and after a failure. */
    batch failed;
} member;

typedef struct {
    const vx_team_job *job;
    size_t max_batch;
    unsigned count;
    vx_mutex lock;
    size_t next;
    bool stopped;
    member members[VX_MAX_DEVICES];
} schedule;

size_t vx_team_capacity(const vx_team *team, size_t item_bytes)
{
    uint64_t bytes = SIZE_MAX;
    for (unsigned i = 0; i < team->count; i++) {
        const vx_device_info *info = &team->devices[i]->info;
        bytes = VX_MIN(bytes, VX_MIN(info->max_allocation, info->global_memory / 4));
    }
    return (size_t)bytes / VX_MAX(item_bytes, 1);
}

/* Half of the member's fair share of what is left, so that all finish together. */
static batch claim(schedule *plan, unsigned index)
{
    const vx_team_job *job = plan->job;
    vx_lock(&plan->lock);
    double total_rate = 0;
    for (unsigned i = 0; i < plan->count; i++)
        total_rate += plan->members[i].rate > 0 ? plan->members[i].rate : plan->members[index].rate;
    const size_t left = plan->stopped ? 0 : job->count - plan->next;
    const double share = total_rate > 0 ? 0.5 * (double)left * plan->members[index].rate / total_rate : 0;
    const size_t wanted = vx_round_up((size_t)share + 1, job->min_batch);
    const batch claimed = {plan->next, VX_MIN(left, VX_MIN(wanted, plan->max_batch))};
    plan->next += claimed.count;
    vx_unlock(&plan->lock);
    return claimed;
}

static bool is_device_fault(vx_status status)
{
    return status == VX_ERROR_DEVICE || status == VX_ERROR_MEMORY || status == VX_ERROR_BUILD;
}

static void pull_batches(void *context, unsigned index)
{
    schedule *plan = context;
    member *self = &plan->members[index];
    for (batch work = claim(plan, index); work.count != 0; work = claim(plan, index)) {
        const double start = vx_seconds();
        vx_status status = vx_poll(&self->error);
        if (status == VX_OK)
            status = plan->job->run(plan->job->context, index, work.first, work.count, &self->error);
        const double seconds = vx_seconds() - start;

        vx_lock(&plan->lock);
        self->rate = status == VX_OK ? (double)work.count / VX_MAX(seconds, 1e-6) : 0;
        plan->stopped = plan->stopped || (status != VX_OK && !is_device_fault(status));
        vx_unlock(&plan->lock);
        if (status != VX_OK) {
            self->failed = work;
            return;
        }
    }
}

static vx_status settle(const vx_team *team, schedule *plan, vx_error *error)
{
    unsigned survivor = team->count;
    for (unsigned i = team->count; i-- > 0;) {
        vx_error *failure = &plan->members[i].error;
        if (failure->status == VX_OK)
            survivor = i;
        else if (!is_device_fault(failure->status))
            return vx_error_move(error, failure);
    }
    if (survivor == team->count)
        return vx_error_move(error, &plan->members[0].error);

    for (unsigned i = 0; i < team->count; i++) {
        const member *other = &plan->members[i];
        if (other->error.status == VX_OK)
            continue;
        (void)snprintf(error->warning, sizeof error->warning,
                       "%.100s failed, and other devices did its work: %.360s", team->devices[i]->info.name,
                       other->error.message);
        VX_CHECK(
            plan->job->run(plan->job->context, survivor, other->failed.first, other->failed.count, error));
    }
    return VX_OK;
}

vx_status vx_team_run(const vx_team *team, const vx_team_job *job, vx_error *error)
{
    const size_t max_batch = VX_MAX(job->max_batch / job->min_batch, 1) * job->min_batch;
    if (team->count == 1 || job->count <= job->min_batch) {
        for (size_t first = 0; first < job->count; first += max_batch) {
            VX_CHECK(vx_poll(error));
            VX_CHECK(job->run(job->context, 0, first, VX_MIN(max_batch, job->count - first), error));
        }
        return VX_OK;
    }

    schedule plan = {.job = job, .max_batch = max_batch, .count = team->count};
    vx_mutex_init(&plan.lock);
    plan.members[0].error.interrupted = error->interrupted; /* Member 0 runs on the calling thread. */
    plan.members[0].error.caller = error->caller;
    vx_run_threads(team->count, pull_batches, &plan);
    const vx_status status = settle(team, &plan, error);
    for (unsigned i = 0; i < team->count; i++)
        vx_error_clear(&plan.members[i].error);
    return status;
}
