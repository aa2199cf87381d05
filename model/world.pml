// All that may happen around Requal, in any order, and the four promises that must hold throughout.
//
// Messages need no queues. Whoever could once say a thing may say it at any later time, again, or never: so every
// request and reply may be late, repeated or lost, and every worker and replica may freeze or die at any point.

#include "service.pml"

byte most_attempts, most_sends
bool supervised  // policy may do more than allow, people approve and deny, and the task may be stopped

// ---- What is true, whatever Requal has stored

typedef Request {
  bool under_way     // it may arrive at any time, or never
  bool recognisable  // the target would then know it for a repeat
  bool arrived
}
Request request[SENDS + 1]  // at most one for each `begin`
bool barred[SENDS + 1]      // by key
byte applied                // the key under which the effect has happened

bool consent, veto          // what approvers have decided

byte checked_send           // an approver has found that nothing was applied, and may say so much later
mtype checked_state

#define close_request(n) request[n].under_way = false; request[n].recognisable = false

// ---- The promises

bool once = true      // no effect happens twice
bool approved = true  // no send begins unless policy allows it or a person consents, nor after a denial
bool stopped = true   // no attempt or send begins after a stop
bool fenced = true    // no send begins but for the latest attempt, within its lease

inline observe() {
  if
  :: move == DISPATCH -> stopped = !stopping
  :: move == BEGIN ->
     stopped = !stopping
     approved = !veto && (word == ALLOW || word == ASK && consent)
     fenced = by == attempts && attempt[by] == LIVE
     request[sends].under_way = true
     request[sends].recognisable = replay_safe && window_open && !send[send[sends].key].elsewhere
  :: move == APPROVE       -> consent = true
  :: move == APPROVAL_ENDS -> consent = false
  :: move == DENY          -> veto = true
  :: else
  fi
}

// ---- Choices

inline any(number, most) {
  most > 0 -> number = 1
  do
  :: break
  :: number < most -> number++
  od
}

inline any_ruling() {
  if
  :: word = ALLOW
  :: supervised -> if :: word = ASK :: word = FORBID :: word = OVER_LIMIT fi
  fi
}

// Word of an effect need not be true.
inline any_sighting() {
  if :: word = SUCCEEDED :: word = FAILED :: word = RECEIVED fi
}

// A sender's first word is "never sent" only if that is so.
inline any_outcome() {
  if
  :: any_sighting()
  :: word = UNKNOWN
  :: !request[about].arrived -> close_request(about); word = NOT_APPLIED
  fi
}

// ---- Who does what

// Of any attempt that there has been: a zombie goes on as if it held the task.
inline worker() {
  any(by, attempts)
  if
  :: move = PROPOSE; any_ruling()
  :: sends < most_sends -> move = BEGIN; any_ruling()
  :: move = END
  :: any(about, sends) ->
     move = RESULT
     if
     :: !connected && this.sender == by -> any_outcome()
     :: connected || this.sender != by || this.answered -> word = NOT_APPLIED  // "I sent nothing (this time)"
     fi
  fi
}

inline gateway() {
  connected && sends > 0 -> any(about, sends)
  if
  :: move = GATEWAY_RESULT; by = this.sender; any_outcome()
  :: move = READ; if :: word = SUCCEEDED :: word = NOT_FOUND fi
  :: move = OVERDUE
  fi
}

// A target that promises to reject late requests bars a key before it calls it absent. But it can bar only what
// comes its way, and not what went to the address that it has replaced.
inline lookups() {
  any(about, sends)
  if
  :: !connected -> move = LOOKUP; if :: any_sighting() :: word = ABSENT_FINAL fi
  :: move = POLL
     if
     :: any_sighting()
     :: word = NOT_FOUND
     :: !rejects_late || this.elsewhere -> word = ABSENT_FINAL
     :: rejects_late && !this.elsewhere && applied != this.key -> barred[this.key] = true; word = ABSENT_FINAL
     fi
  fi
}

inline people() {
  if
  :: supervised -> if :: move = APPROVE :: move = DENY :: move = STOP fi
  :: connected -> move = RECONNECT
  :: unsettled(effect) ->
     move = RESOLVE; about = sends; seen = effect; if :: word = SUCCEEDED :: word = FAILED fi
  :: checked_send ->
     move = RESOLVE; about = checked_send; seen = checked_state; word = NOT_APPLIED
  fi
}

inline watchdog_and_time() {
  if
  :: attempts < most_attempts -> move = DISPATCH
  :: attempts > 0 -> move = LEASE_ENDS; by = attempts
  :: !connected && sends > 0 -> any(about, sends); move = ORPHAN
  :: supervised -> if :: move = APPROVAL_ENDS :: move = EXPIRE fi
  :: replay_safe -> move = WINDOW_ENDS
  fi
}

// ---- What Requal does not see

inline request_arrives() {
  any(about, sends)
  if
  :: request[about].under_way && !barred[this.key] ->
     once = !applied || applied == this.key && request[about].recognisable
     applied = this.key
     close_request(about)
     request[about].arrived = true
     printf("send %d reaches the target, with key %d\n", about, this.key)
  :: else
  fi
}

// They make sure that no request can still arrive, unless Requal shows one in flight: then they may be hasty.
inline approver_checks() {
  d_step {
    unsettled(effect) && !applied
    each_send(i) { when(effect != IN_FLIGHT, close_request(i)) }
    i = 0
    checked_send = sends
    checked_state = effect
    printf("an approver finds that nothing was applied, as of send %d\n", sends)
  }
}

inline tell() {
  printm(move)
  when(by, printf(" by attempt %d", by))
  when(about, printf(" of send %d", about))
  when(word, printf(": "); printm(word))
  when(approval, printf(" -> "); printm(shown))
  printf("\n")
}

// ---- The search

// Spin reports no coverage within a d_step. So each move is noted, with its word or else the reason for its refusal.
c_code {
  void note(int move, int answer) {
    static char is_noted[256][256];
    if (!is_noted[move][answer]) fprintf(stderr, "%d %d\n", move, answer);
    is_noted[move][answer] = 1;
  }
  int setting(char *name) { return atoi(getenv(name)); }
}

active proctype world() {
  c_code {
    now.removed = setting("removed");
    now.most_attempts = setting("attempts");
    now.most_sends = setting("sends");
    now.supervised = setting("supervised");
    now.connected = setting("connected");
    now.replay_safe = setting("replay_safe");
    now.rejects_late = setting("rejects_late");
  }
  do
  :: atomic {
       if
       :: if :: worker() :: gateway() :: lookups() :: people() :: watchdog_and_time() fi
          d_step {
            serve()
            c_code { note(now.move, now.refusal ? now.refusal : now.word); }
            when(!refusal, observe(); tell())
          }
       :: request_arrives()
       :: approver_checks()
       fi
       assert(once); assert(approved); assert(stopped); assert(fenced)
       move = 0; by = 0; about = 0; word = 0; seen = 0; refusal = 0
     }
  od
}
