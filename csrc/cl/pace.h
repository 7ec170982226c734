/* How fast the members of a team are at a kind of job: guessed from the hardware, then measured. */
#ifndef VX_CL_PACE_H
#define VX_CL_PACE_H

#include "cl/team.h"

typedef struct {
    double speeds[VX_MAX_DEVICES]; /* The fastest member's is 1. */
    double item_seconds;           /* The fastest member's recent peak; 0 until measured. */
    double unaided_seconds;        /* For each item, when the job last ran without reserves; 0 if never. */
    unsigned rest;                 /* Jobs to come that leave the reserves out. */
} vx_pace;

/* From the hardware alone, and good to a factor of about three. */
vx_pace vx_pace_guess(const vx_team *team);

/* Jobs are of one kind if their function and team are the same, and their counts within a factor of two. */
vx_pace vx_pace_recall(const vx_team *team, const vx_team_job *job);
void vx_pace_remember(const vx_team *team, const vx_team_job *job, const vx_pace *pace);

/* Blends in one job's items a second, which are 0 for the members that were not timed. */
void vx_pace_learn(vx_pace *pace, const vx_team *team, const double *rates);

#endif
