/* A batch writes into the caller's memory, so it cannot be abandoned: the only way not to wait for a slow
 * member is not to give it the batch. Partners, whose speed is near the best, start together. The rest are
 * reserves, called in only when the job has proved long, and kept out while they fail to shorten it. */
#include "cl/team.h"

#include "base/memory.h"
#include "cl/pace.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const double PARTNER_SPEED = 0.2; /* Of the fastest member's, at least. */
/* The work that must be left for sharing to repay a thread and its launches, for a reserve to get its data
 * ready unnoticed, and for it to compile kernels unnoticed. In seconds. */
static const double PARTNER_SECONDS = 5e-4, RESERVE_SECONDS = 0.05, BUILD_SECONDS = 4;
/* Shorter batches are mostly overhead. Longer ones could leave the calling thread deaf to Ctrl-C. */
static const double SHORTEST_BATCH = 2e-4, LONGEST_BATCH = 0.1;
/* A reserve's batch may cost this many times its estimate and still end in time. */
static const double RESERVE_MARGIN = 3;
enum { FIRST_BATCH_SHARE = 16, RESTING_JOBS = 32 };

typedef struct {
    size_t first, count;
} batch;

typedef struct {
    vx_error error;
    bool is_partner, is_working, has_failed, was_called;
    size_t items; /* With `seconds`, of its batches that compiled nothing. */
    double seconds;
    double latest_rate; /* Items a second. */
    batch unfinished;
} member;

typedef struct {
    const vx_team *team;
    const vx_team_job *job;
    vx_team_clock clock;
    size_t max_batch;
    vx_pace pace;
    unsigned lead; /* Works on the calling thread. */

    vx_mutex lock; /* Guards what follows, but for each member's error. */
    size_t next, left;
    bool regrouping; /* The lead has dropped out, so members stop after their batch. */
    bool aborted;    /* They stop within it. */
    bool compiled;
    member members[VX_MAX_DEVICES];
} schedule;

/* Members that start at one moment, each on a thread. The first is the lead. */
typedef struct {
    schedule *plan;
    unsigned members[VX_MAX_DEVICES], count;
} crew;

size_t vx_team_capacity(const vx_team *team, size_t item_bytes)
{
    uint64_t bytes = SIZE_MAX;
    for (unsigned i = 0; i < team->count; i++) {
        const vx_device_info *info = &team->devices[i]->info;
        bytes = VX_MIN(bytes, VX_MIN(info->max_allocation, info->global_memory / 4));
    }
    return (size_t)bytes / VX_MAX(item_bytes, 1);
}

vx_team vx_team_partners(const vx_team *team)
{
    const vx_pace guess = vx_pace_guess(team);
    vx_team partners = {0};
    for (unsigned i = 0; i < team->count; i++)
        if (guess.speeds[i] >= PARTNER_SPEED)
            partners.devices[partners.count++] = team->devices[i];
    return partners;
}

static double working_speed(const schedule *plan)
{
    double speed = 0;
    for (unsigned i = 0; i < plan->team->count; i++)
        speed += plan->members[i].is_working ? plan->pace.speeds[i] : 0;
    return speed;
}

/* By the lead's batches in this job alone; 0 before its first. */
static double seconds_left(const schedule *plan)
{
    const member *lead = &plan->members[plan->lead];
    const double speed = plan->pace.speeds[plan->lead], share = speed / fmax(working_speed(plan), speed);
    return lead->items ? share * (double)plan->left * lead->seconds / (double)lead->items : 0;
}

/* The items that a member can do while the others do the rest. */
static double safe_share(const schedule *plan, unsigned index)
{
    const member *self = &plan->members[index];
    const double speed = plan->pace.speeds[index];
    const double share = (double)plan->left * speed / (working_speed(plan) + (self->is_working ? 0 : speed));
    return self->is_partner ? share : share / RESERVE_MARGIN;
}

static bool can_help(const schedule *plan, unsigned index)
{
    const member *self = &plan->members[index];
    const bool is_free =
        !self->has_failed && !self->is_working && !self->was_called && !self->unfinished.count;
    if (!is_free || plan->left <= plan->job->min_batch || (!self->is_partner && plan->pace.rest > 0))
        return false;
    return safe_share(plan, index) >= (double)plan->job->min_batch * (self->is_partner ? 0.5 : 1);
}

static size_t batch_size(const schedule *plan, unsigned index)
{
    const member *self = &plan->members[index];
    const size_t least = plan->job->min_batch;
    bool is_alone = true, may_get_help = false;
    for (unsigned i = 0; i < plan->team->count; i++) {
        is_alone = is_alone && (i == index || !plan->members[i].is_working);
        may_get_help = may_get_help || can_help(plan, i);
    }
    const double expected = (double)plan->job->count * plan->pace.item_seconds;
    const double taken = self->seconds + seconds_left(plan);
    if (is_alone && index == plan->lead &&
        (!may_get_help || (expected > 0 && fmax(expected, taken) < RESERVE_SECONDS)))
        return plan->max_batch;

    const double share = safe_share(plan, index);
    if (index != plan->lead && share < (double)VX_MIN(least, plan->left) * (self->is_partner ? 0.5 : 1))
        return 0;
    /* Half of its share each time, so that all end together however the items' costs vary. */
    const double wanted = self->latest_rate > 0
                              ? fmin(fmax(share / 2, fmin(SHORTEST_BATCH * self->latest_rate, share)),
                                     LONGEST_BATCH * self->latest_rate)
                              : fmin(share, (double)plan->job->count / FIRST_BATCH_SHARE);
    return VX_MIN(VX_MAX((size_t)wanted / least, 1) * least, plan->max_batch);
}

/* Batches that others left unfinished go first, and to partners only. */
static batch claim(schedule *plan, unsigned index)
{
    batch work = {plan->next, 0};
    if (plan->regrouping || plan->aborted)
        return work;
    for (unsigned i = 0; i < plan->team->count && plan->members[index].is_partner && !work.count; i++) {
        if (plan->members[i].unfinished.count) {
            work = plan->members[i].unfinished;
            plan->members[i].unfinished.count = 0;
        }
    }
    if (!work.count) {
        const size_t size = batch_size(plan, index);
        work.count = VX_MIN(size, plan->job->count - plan->next);
        plan->next += work.count;
    }
    plan->left -= work.count;
    return work;
}

static bool is_device_fault(vx_status status)
{
    return status == VX_ERROR_DEVICE || status == VX_ERROR_MEMORY || status == VX_ERROR_BUILD;
}

static bool is_aborted(void *context)
{
    schedule *plan = context;
    vx_lock(&plan->lock);
    const bool aborted = plan->aborted;
    vx_unlock(&plan->lock);
    return aborted;
}

/* Called with the lock, which it gives up meanwhile. False if the member must stop. */
static bool run_batch(schedule *plan, unsigned index, batch work)
{
    member *self = &plan->members[index];
    vx_error *error = &self->error;
    error->refuses_builds = !self->is_partner && seconds_left(plan) < BUILD_SECONDS;
    error->needed_build = false;
    vx_unlock(&plan->lock);
    const double start = plan->clock(plan->job->context, index);
    vx_status status = vx_poll(error);
    if (status == VX_OK)
        status = plan->job->run(plan->job->context, index, work.first, work.count, error);
    const double seconds = fmax(plan->clock(plan->job->context, index) - start, 1e-7);
    vx_lock(&plan->lock);

    plan->compiled = plan->compiled || (error->needed_build && !error->refuses_builds);
    if (status == VX_OK) {
        if (!error->needed_build) {
            self->items += work.count;
            self->seconds += seconds;
            self->latest_rate = (double)work.count / seconds;
        }
        return true;
    }
    self->unfinished = work;
    plan->left += work.count;
    error->status = status;
    if (plan->aborted || (error->needed_build && error->refuses_builds && is_device_fault(status))) {
        vx_error_clear(error);
        return false;
    }
    self->has_failed = true;
    plan->aborted = !is_device_fault(status);
    plan->regrouping = plan->regrouping || index == plan->lead;
    return false;
}

/* The lead, with those who can shorten the job from here on. */
static crew call_help(schedule *plan)
{
    const double measured = seconds_left(plan), expected = (double)plan->left * plan->pace.item_seconds;
    const bool is_brief = expected > 0 && fmax(expected, measured) < PARTNER_SECONDS;
    crew called = {plan, {plan->lead}, 1};
    for (unsigned i = 0; i < plan->team->count; i++) {
        member *other = &plan->members[i];
        if (can_help(plan, i) && (other->is_partner ? !is_brief : measured >= RESERVE_SECONDS)) {
            other->is_working = other->was_called = true;
            other->error.interrupted = is_aborted, other->error.caller = plan;
            called.members[called.count++] = i;
        }
    }
    return called;
}

static void pull_batches(void *context, unsigned place)
{
    schedule *plan = ((crew *)context)->plan;
    const unsigned index = ((crew *)context)->members[place];
    vx_lock(&plan->lock);
    for (bool goes_on = true; goes_on;) {
        crew called = index == plan->lead ? call_help(plan) : (crew){0};
        if (called.count > 1) { /* The lead goes on within this call, as the new crew's first. */
            vx_unlock(&plan->lock);
            vx_run_threads(called.count, pull_batches, &called);
            return;
        }
        const batch work = claim(plan, index);
        goes_on = work.count != 0 && run_batch(plan, index, work);
    }
    plan->members[index].is_working = false;
    vx_unlock(&plan->lock);
}

/* Gives the members that are left their roles. False if there are none. */
static bool choose_roles(schedule *plan, const vx_error *caller)
{
    const unsigned count = plan->team->count;
    const vx_pace guess = vx_pace_guess(plan->team);
    double best_guess = 0, best = 0;
    for (unsigned i = 0; i < count; i++)
        best_guess = fmax(best_guess, plan->members[i].has_failed ? 0 : guess.speeds[i]);
    /* A CPU that keeps up with a large GPU does so by taking the cores that feed it, so it stays a reserve.
     */
    for (unsigned i = 0; i < count; i++) {
        member *self = &plan->members[i];
        self->is_partner = !self->has_failed && guess.speeds[i] >= PARTNER_SPEED * best_guess;
        best = fmax(best, self->is_partner ? plan->pace.speeds[i] : 0);
    }
    plan->lead = count;
    for (unsigned i = 0; i < count; i++) {
        member *self = &plan->members[i];
        self->is_partner = self->is_partner && plan->pace.speeds[i] >= PARTNER_SPEED * best;
        self->was_called = false;
        /* The earliest of those about as fast as the best, since a job's first member reports progress. */
        if (plan->lead == count && self->is_partner && plan->pace.speeds[i] >= 0.7 * best)
            plan->lead = i;
    }
    if (plan->lead == count)
        return false;
    member *lead = &plan->members[plan->lead];
    lead->is_working = true;
    lead->error.interrupted = caller->interrupted, lead->error.caller = caller->caller;
    lead->error.next_poll = caller->next_poll;
    plan->regrouping = false;
    return true;
}

static void learn(schedule *plan, double seconds)
{
    vx_pace *pace = &plan->pace;
    double rates[VX_MAX_DEVICES] = {0};
    bool was_aided = false;
    for (unsigned i = 0; i < plan->team->count; i++) {
        const member *self = &plan->members[i];
        rates[i] = self->items ? (double)self->items / self->seconds : 0;
        was_aided = was_aided || (self->was_called && !self->is_partner);
    }
    vx_pace_learn(pace, plan->team, rates);
    const double item_seconds = seconds / (double)plan->job->count;
    if (was_aided) {
        const bool gained = item_seconds < 0.98 * pace->unaided_seconds;
        pace->rest = pace->unaided_seconds == 0 ? 1 : gained ? 0 : RESTING_JOBS;
    } else {
        pace->unaided_seconds = item_seconds;
        pace->rest -= pace->rest > 0;
    }
    vx_pace_remember(plan->team, plan->job, pace);
}

static vx_status report_failures(schedule *plan, vx_error *error)
{
    char names[256] = "";
    for (unsigned i = 0; i < plan->team->count; i++) {
        member *self = &plan->members[i];
        if (!self->has_failed)
            continue;
        if (plan->aborted ? !is_device_fault(self->error.status) : plan->left > 0)
            return vx_error_move(error, &self->error);
        const vx_device *device = plan->team->devices[i];
        const size_t used = strlen(names);
        (void)snprintf(names + used, sizeof names - used, "%s%.100s (#%u)", used ? " and " : "",
                       device->info.name, device->index);
        (void)snprintf(error->warning, sizeof error->warning,
                       "%s failed, and other devices did its work: %.210s", names, self->error.message);
    }
    return VX_OK;
}

static vx_status share_job(vx_team_clock clock, const vx_team *team, const vx_team_job *job, size_t max_batch,
                           vx_error *error)
{
    schedule plan = {.team = team,
                     .job = job,
                     .clock = clock,
                     .max_batch = max_batch,
                     .pace = vx_pace_recall(team, job),
                     .left = job->count};
    vx_mutex_init(&plan.lock);
    const double start = clock(job->context, VX_WHOLE_TEAM);
    while (plan.left > 0 && !plan.aborted && choose_roles(&plan, error)) {
        pull_batches(&(crew){&plan, {plan.lead}, 1}, 0);
        error->next_poll = plan.members[plan.lead].error.next_poll;
    }
    if (plan.left == 0 && !plan.compiled) /* Some drivers go on compiling at a kernel's first launches. */
        learn(&plan, clock(job->context, VX_WHOLE_TEAM) - start);
    const vx_status status = report_failures(&plan, error);
    for (unsigned i = 0; i < team->count; i++)
        vx_error_clear(&plan.members[i].error);
    return status;
}

vx_status vx_team_run_by(vx_team_clock clock, const vx_team *team, const vx_team_job *job, vx_error *error)
{
    const size_t max_batch = VX_MAX(job->max_batch / job->min_batch, 1) * job->min_batch;
    if (team->count > 1 && job->count > 0 && !vx_devices_forked()) /* A fork may have copied a held lock. */
        return share_job(clock, team, job, max_batch, error);
    for (size_t first = 0; first < job->count; first += max_batch) {
        VX_CHECK(vx_poll(error));
        VX_CHECK(job->run(job->context, 0, first, VX_MIN(max_batch, job->count - first), error));
    }
    return VX_OK;
}

static double wall_clock(void *context, unsigned index)
{
    return vx_seconds();
}

vx_status vx_team_run(const vx_team *team, const vx_team_job *job, vx_error *error)
{
    return vx_team_run_by(wall_clock, team, job, error);
}
