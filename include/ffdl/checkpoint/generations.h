// Generations: what all of a job's pods had in their checkpoint folders at one moment, and the rules by which
// one is chosen and kept. They know no disk, clock or network.
#pragma once

#include <ffdl/store.h>

#define COMMIT_VERSION 1
#define FINAL_CUT 999999999 // of what an attempt's commands left

// Why a generation is taken for a whole save. One with none is unconfirmed.
#define CONFIRMED_BY_STEP "Step"          // training made a later step, and nothing was added
#define CONFIRMED_TENTATIVELY "Tentative" // the same, of a save that may have gone on beside the steps
#define CONFIRMED_BY_QUIET "Quiet"        // nothing was added for a good while, in a job that shows no steps
#define CONFIRMED_BY_MARKER "Marker"      // every pod wrote .complete last
#define CONFIRMED_BY_END "End"            // every command succeeded
#define CONFIRMED_BY_RESUMING "Resumed"   // a later attempt began from it, and saved again
#define CONFIRMED_AS_START "Start"        // generation 0

#define SAVED_AT_THE_END ((int64_t)1 << 50) // as `elapsed`, where no more is known

// What an attempt's losses and gradient norms say of its model.
struct soundness {
    int64_t until;     // it was finite so many milliseconds after the command's start; 0 if that is not known
    bool is_doubted;   // a value since then is not
    bool has_diverged; // and stays so
};

extern const struct record_type soundness_type;

void soundness_join(struct soundness *joined, struct soundness of_pod);

// What a save wrote, less logs.
struct save_size {
    int64_t files;
    int64_t bytes;
    int64_t names; // a digest of the paths, less their numbers
};

// How a save went, in milliseconds.
struct save_pattern {
    struct save_size size;
    int64_t pods;
    int64_t pause; // the longest before a change that kept the size, such as a renaming
    int64_t rest;  // until more was written
};

struct generation {
    int64_t number; // 0 is what the job started from
    int64_t attempt;
    int64_t time;
    int64_t
        elapsed; // milliseconds from the start of that attempt's commands until it was written; 0: unknown
    int64_t step;
    int64_t total_steps;
    int64_t files;
    int64_t bytes;
    int64_t saved_bytes; // those that changed for it
    char *confirmed_by;
    bool is_cut_short; // a process was killed before it was confirmed, so it is restored only on request
    bool is_doubted;   // confirmed by a quiet that a killed process may have caused
    char *listing;     // the key of its listing. On a volume: the digest of its folder
    int64_t listing_size;
};

// The record that commits generations.
struct commit {
    int64_t version;
    int64_t attempt;
    int64_t sequence; // within that attempt
    char *roster;
    int64_t pods;                   // that have folders of their own. On a volume: that share this one
    int64_t deciders;               // how many of those, from rank 0, must succeed for the job to
    int64_t restored;               // the generation that the attempt began from
    int64_t rejected;               // one that it went back from, or 0
    int64_t head;                   // the one that the job would resume from
    int64_t cut;                    // the attempt's changes up to this one are in the head
    int64_t save_gap;               // milliseconds between saves, once several have been seen
    struct save_pattern usual_save; // once two in a row have been alike
    bool is_sealed;                 // the attempt has ended, and what it left is accounted for
    bool is_going_back;             // on a volume: until the head is in place of
    int64_t set_aside;              // this generation
    bool has_losses;                // the job reports them, so it may be found to have diverged
    bool has_diverged;
    int64_t sound;                          // the newest generation that a finite loss has followed, or 0
    LIST_OF(struct generation) generations; // those that are kept, oldest first
};

extern const struct record_type generation_type, commit_type;

bool commit_parse(struct commit *empty_commit, const char *text, size_t length, struct error *error);
void commit_clear(struct commit *commit);
#define autocommit CLEANUP(commit_clear) struct commit
const struct generation *commit_find(const struct commit *commit, int64_t number); // NULL unless it is kept

bool generation_may_fail(const struct generation *generation); // it is not known to be a whole save

// Numbers it, and makes it the head unless it is cut short. It takes over the texts.
struct generation *commit_add(struct commit *commit, struct generation generation);
struct generation *commit_head(const struct commit *commit);
// Sets the head and `restored`, by the operator's hints.
void commit_choose(struct commit *commit, int64_t rejected, int64_t reinstated);
void commit_doubt_quiet(struct commit *commit); // once a process of its attempt has been killed
// The confirmed one before that number.
const struct generation *commit_fallback(const struct commit *commit, int64_t number);
const struct generation *
commit_reserve(const struct commit *commit);          // the head, or its fallback if it may fail
bool commit_is_on_trial(const struct commit *commit); // what the attempt began from
// In bytes. Less is what a program writes as it starts.
int64_t commit_least_save(const struct commit *commit);
bool commit_note_soundness(struct commit *commit, struct soundness soundness); // true if that changes it
// Whether a job that diverges would need it: the sound one, or the next, which a late value may vouch for.
bool commit_spares(const struct commit *commit, const struct generation *generation);
void commit_keep(struct commit *commit); // drops the generations that are no longer needed
void commit_keep_marked(struct commit *commit, const bool *needed); // by their positions

// What a pod says of its changes up to a cut.
struct part {
    char *roster;
    int64_t rank;
    int64_t step;
    int64_t total_steps;
    char *confirmed_by; // of the cut; in a final part, of `accepted`
    int64_t elapsed;    // as in a generation

    // Of FINAL_CUT.
    struct soundness soundness;
    bool has_succeeded;
    bool was_killed;
    bool was_evicted; // it has never saved, and died of a stop that came before the others'
    bool has_handled; // a stop, so that what it left is what it meant to
    int64_t accepted; // the confirming cut since which nothing has changed, or 0
    int64_t stored;   // the last earlier cut whose part it stored
    int64_t marker;
};

extern const struct record_type part_type;

void part_join_ending(struct part *joined, const struct part *part); // as if the pods had been one
bool part_is_cut_short(const struct part *joined);
