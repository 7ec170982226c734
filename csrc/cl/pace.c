#include "cl/pace.h"

#include "base/memory.h"

#include <math.h>
#include <string.h>

enum { REMEMBERED_KINDS = 64 };
/* What is left of the peak time after each quicker job, so that a job that is slow now and then is shared. */
static const double PEAK_DECAY = 0.5;
/* One job changes a speed by at most the first factor, since a stall may be chance. While a member is left
 * out its speed climbs by the second towards the guess, so that it is tried again some day. */
static const double MOST_CHANGE = 2, RECOVERY = 1.01;

typedef struct {
    vx_team team;
    vx_team_job job;
    vx_pace pace;
} record;

static struct {
    vx_mutex lock;
    record records[REMEMBERED_KINDS];
    unsigned oldest;
} known = {.lock = VX_MUTEX_INIT};

static double lanes_per_unit(const vx_device_info *info)
{
    if (info->kind == VX_CPU)
        return info->lanes / 2.0; /* Its units are hardware threads, and two share a core. */
    return info->is_nvidia ? 128 : strstr(info->vendor, "Intel") ? 8 : 64;
}

static double normalise(double *speeds, unsigned count)
{
    double top = 0;
    for (unsigned i = 0; i < count; i++)
        top = fmax(top, speeds[i]);
    for (unsigned i = 0; i < count; i++)
        speeds[i] /= top;
    return top;
}

vx_pace vx_pace_guess(const vx_team *team)
{
    vx_pace pace = {0};
    for (unsigned i = 0; i < team->count; i++) {
        const vx_device_info *info = &team->devices[i]->info;
        pace.speeds[i] =
            lanes_per_unit(info) * VX_MAX(info->compute_units, 1) * VX_CLAMP(info->clock_mhz, 1000, 3000);
    }
    (void)normalise(pace.speeds, team->count);
    return pace;
}

static record *find(const vx_team *team, const vx_team_job *job)
{
    for (record *kind = known.records; kind < known.records + REMEMBERED_KINDS; kind++) {
        bool same = kind->job.run == job->run && kind->team.count == team->count &&
                    ilogb((double)kind->job.count) == ilogb((double)job->count);
        for (unsigned i = 0; same && i < team->count; i++)
            same = kind->team.devices[i] == team->devices[i];
        if (same)
            return kind;
    }
    return NULL;
}

vx_pace vx_pace_recall(const vx_team *team, const vx_team_job *job)
{
    vx_lock(&known.lock);
    const record *kind = find(team, job);
    const vx_pace pace = kind ? kind->pace : vx_pace_guess(team);
    vx_unlock(&known.lock);
    return pace;
}

void vx_pace_remember(const vx_team *team, const vx_team_job *job, const vx_pace *pace)
{
    vx_lock(&known.lock);
    record *kind = find(team, job);
    if (!kind)
        kind = &known.records[known.oldest++ % REMEMBERED_KINDS];
    *kind = (record){*team, {.run = job->run, .count = job->count}, *pace};
    vx_unlock(&known.lock);
}

void vx_pace_learn(vx_pace *pace, const vx_team *team, const double *rates)
{
    const unsigned count = team->count;
    double total_rate = 0, total_speed = 0;
    for (unsigned i = 0; i < count; i++) {
        total_rate += rates[i];
        total_speed += rates[i] > 0 ? pace->speeds[i] : 0;
    }
    if (total_rate == 0)
        return;
    /* Items differ in cost from job to job, so only the members' ratios carry over. */
    const double unit_rate = total_rate / total_speed;
    const vx_pace guess = vx_pace_guess(team);
    for (unsigned i = 0; i < count; i++) {
        double *speed = &pace->speeds[i];
        if (rates[i] > 0)
            *speed *= fmin(fmax(sqrt(rates[i] / unit_rate / *speed), 1 / MOST_CHANGE), MOST_CHANGE);
        else
            *speed = fmax(*speed, fmin(*speed * RECOVERY, guess.speeds[i]));
    }
    const double top = normalise(pace->speeds, count);
    pace->item_seconds = fmax(1 / (unit_rate * top), PEAK_DECAY * pace->item_seconds);
}
