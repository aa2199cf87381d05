// Asks service.pml for the moves that a real server made, and prints each history that it cannot follow.
// histories.py writes the steps to standard input, a byte for each field.

#include "service.pml"

mtype = { NEXT_HISTORY, NO_MORE, TARGET, NO_SUCH_MOVE }

chan STDIN

// Spin takes some control characters for the end of its input, so each number comes raised by 32.
#define read(field) STDIN?field; field = field - 32

inline forget() {
  for (i : 1 .. attempts) { attempt[i] = 0 }
  for (i : 1 .. sends) {
    send[i].state = 0; send[i].key = 0; send[i].answered = false; send[i].barred = false
  }
  attempts = 0; stopping = false; approval = 0; by_person = false; person_agrees = false
  sends = 0; effect = 0; shown = 0; refusal = 0
}

active proctype replay() {
  int history, step
  byte key
  mtype recorded

  do
  :: read(move); read(by); read(about); read(word); read(key); read(recorded)
     step++
     if
     :: move == NO_MORE -> break
     :: move == NEXT_HISTORY -> forget(); history++; step = 0
     :: move == NO_SUCH_MOVE -> printf("stray %d %d the model has no such move\n", history, step); refusal = OUT_OF_TURN
     :: move == TARGET -> replay_safe = by; rejects_late = about; connected = word
     :: else ->
        if
        :: refusal  // the rest of a history that has strayed proves nothing
        :: else ->
           seen = effect
           serve()
           if
           :: refusal -> printf("stray %d %d the model refuses it: %e\n", history, step, refusal)
           :: !refusal && recorded && shown != recorded ->
              printf("stray %d %d the model has the operation %e\n", history, step, shown)
              refusal = OUT_OF_TURN
           :: !refusal && (move == DISPATCH && by != attempts || move == BEGIN && (about != sends || key != this.key)) ->
              printf("stray %d %d the model has attempt %d, send %d and key %d\n",
                     history, step, attempts, sends, send[sends].key)
              refusal = OUT_OF_TURN
           :: else
           fi
        fi
     fi
  od
  printf("replayed %d\n", history)
}
