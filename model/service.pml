// Requal's side of the protocol, for one task and one of its operations.
//
// A move is one transaction, or a clock running out. `serve` commits it or refuses it, whole: the real ones
// all hold the task's row lock. world.pml asks for every move that it can, and replay.pml for those of a ledger.

#include "guards.pml"

mtype = {
  DISPATCH, END, STOP, PROPOSE, APPROVE, DENY, EXPIRE, BEGIN, RESULT, GATEWAY_RESULT, ORPHAN, OVERDUE,
  LOOKUP, READ, POLL, RESOLVE, RECONNECT, LEASE_ENDS, APPROVAL_ENDS, WINDOW_ENDS
}
mtype = { LIVE, LAPSED, ENDED }                                    // an attempt
mtype = { ALLOW, ASK, FORBID, OVER_LIMIT }                         // what policy rules
mtype = { AWAITING_APPROVAL, APPROVED, DENIED, EXPIRED }           // an approval
mtype = { SUCCEEDED, FAILED, RECEIVED, IN_FLIGHT, UNKNOWN, NOT_APPLIED }  // a send, strongest first
mtype = { NOT_FOUND, ABSENT_FINAL }                                // a lookup that finds nothing
mtype = { OUT_OF_TURN }                                            // a refusal that no promise rests on

// ---- What is asked

mtype move
byte by        // the attempt that asks
byte about     // the send that it names
mtype word     // a ruling, an outcome or a finding
mtype seen     // the state that a person saw
mtype refusal

#define refuse_if(condition, why) if :: condition -> refusal = why; goto answered :: else fi
#define require(guard, condition) refuse_if(kept(guard) && !(condition), guard)
#define only_if(condition)        refuse_if(!(condition), OUT_OF_TURN)
#define when(condition, action)   if :: condition -> action :: else fi

// ---- What is stored

bool replay_safe, rejects_late, connected   // how the target is registered

byte attempts
mtype attempt[ATTEMPTS + 1]
bool stopping

mtype approval
bool by_person      // and not by policy
bool person_agrees  // an approval that has not run out

typedef Send {
  mtype state
  byte sender
  byte key          // the number of the first send that carried it
  bool answered     // its sender has said "unknown"
  bool barred
  bool elsewhere    // the target has been connected otherwise since
}
Send send[SENDS + 2]
byte sends
byte first = 1      // the operation's first send
bool window_open    // for the latest key
mtype effect        // what the sends amount to
mtype shown         // the operation's state

byte i
mtype under_key

#define each_send(i)  for (i : first .. sends)
#define unsettled(s)  (s == RECEIVED || s == IN_FLIGHT || s == UNKNOWN)
#define settled(s)    (s == SUCCEEDED || s == FAILED)
#define disproved     (!effect || effect == NOT_APPLIED)

// rules.sends.effect_of, then rules.operations.state_of.
// A failure speaks for the replays of its own key, and not for another key.
#define across_keys(s) (s == FAILED -> 2 * NOT_APPLIED + 1 : 2 * s)
inline sum_up() {
  effect = 0
  each_send(i) {
    when(send[i].key == i || send[i].state > under_key || !kept(EVERY_SEND), under_key = send[i].state)
    when(send[i + 1].key != send[i].key && across_keys(under_key) > across_keys(effect), effect = under_key)
    send[i].answered = send[i].answered && send[i].state == UNKNOWN  // read in no other state
  }
  when(approval == AWAITING_APPROVAL && (effect == RECEIVED || settled(effect)), approval = EXPIRED)
  shown = (!effect || disproved && (approval == AWAITING_APPROVAL || approval == DENIED) -> approval : effect)
}

// ---- Attempts

inline dispatch() {
  require(STOP_AT_GATE, !stopping)
  require(ONE_ATTEMPT, attempts == 0 || attempt[attempts] == ENDED)
  attempts++
  attempt[attempts] = LIVE
}

// By a report, a yield, a recovery, a forced stop or the watchdog. Its worker may never hear of it.
inline end_attempt() {
  only_if(attempt[by] == LIVE || attempt[by] == LAPSED)
  attempt[by] = ENDED
}

inline require_working() {
  require(STOP_AT_BEGIN, !stopping)
  require(LEASE, attempt[by] != ENDED)
  require(LEASE_CLOCK, attempt[by] != LAPSED)
}

// ---- Approval

#define agreed (person_agrees || by_person && !kept(APPROVAL_CLOCK))
#define approved_under(ruling) \
  (approval == APPROVED && (agreed || !by_person) && (ruling == ALLOW || ruling == ASK && agreed))

#define may_replay (effect == UNKNOWN \
  && (replay_safe || !kept(REPLAY_SAFE)) \
  && (window_open || !kept(REPLAY_WINDOW)) \
  && (!send[sends].elsewhere || !kept(REPLAY_DESTINATION)))

inline decide(decision, is_by_person) {
  approval = decision
  by_person = is_by_person
}

inline propose() {
  require_working()

  // The gateway knows a repeated request by its digest. Taken for a new one, it would start with no sends.
  first = (connected && settled(effect) && !kept(SAME_OPERATION) -> sends + 1 : first)
  only_if(first > sends || disproved || may_replay)

  if
  :: approved_under(word) || approval == DENIED && by_person && kept(DENIAL_STANDS)
  :: else ->
     if
     :: word == ALLOW      -> decide(APPROVED, false)
     :: word == ASK        -> decide((person_agrees -> APPROVED : AWAITING_APPROVAL), person_agrees)
     :: word == OVER_LIMIT -> decide(DENIED, false)
     :: word == FORBID     -> decide(DENIED, false); person_agrees = false
     fi
  fi
}

inline approve() {
  only_if(approval && !stopping)
  require(STILL_AWAITED, approval == AWAITING_APPROVAL)
  decide(APPROVED, true)
  person_agrees = true
}

inline deny() {
  only_if(approval && approval != DENIED && !stopping && (disproved || effect == UNKNOWN))
  decide(DENIED, true)
}

// The watchdog notes that an approval has run out, or the task is done or stopping.
inline expire() {
  only_if(approval == AWAITING_APPROVAL || approval == APPROVED)
  decide(EXPIRED, false)
  person_agrees = false
}

// ---- Sends

// The permission to send once: a worker's, or the gateway's own if the target is connected.
inline begin() {
  only_if(approval)
  require_working()
  require(NOT_UNDER_WAY, effect != IN_FLIGHT && effect != RECEIVED)
  require(NOT_SETTLED, !settled(effect))
  refuse_if(effect == UNKNOWN && !may_replay, (replay_safe -> REPLAY_WINDOW : REPLAY_SAFE))
  require(PERMISSION, approved_under((kept(POLICY_AT_BEGIN) -> word : ALLOW)))

  sends++
  send[sends].state = IN_FLIGHT
  send[sends].sender = by
  if
  :: disproved || !kept(REPLAY_KEY) -> send[sends].key = sends; window_open = true
  :: else                           -> send[sends].key = send[sends - 1].key
  fi
}

// rules.sends.after_result. It is taken from an attempt that has ended too, since only that may know.
#define this send[about]
inline record_result() {
  require(OWN_SEND, this.sender == by)
  if
  :: settled(this.state) ->
     only_if(word == this.state || word == RECEIVED || word == UNKNOWN)
  :: !settled(this.state) && word == UNKNOWN ->
     when(this.state == IN_FLIGHT, this.state = UNKNOWN)
  :: !settled(this.state) && word == NOT_APPLIED ->
     only_if(this.state != RECEIVED)
     require(FIRST_WORD, !this.answered)
     this.state = NOT_APPLIED
  :: else ->  // word of an effect outranks a disproof, unless it is only the bar at work
     when(!(word == FAILED && this.barred), this.state = word)
  fi
  this.answered = true
}

// A worker's send when its attempt has ended; the gateway's at its time limit, as when its replica has died.
inline give_up_on_sender() {
  only_if(this.state == IN_FLIGHT && (connected || attempt[this.sender] == ENDED))
  this.state = UNKNOWN
}

// ---- Evidence

#define open_with_key(i) \
  ((send[i].state == UNKNOWN || send[i].state == RECEIVED) && (send[i].key == this.key || !kept(ASKED_KEY)))

#define is_final (move == POLL -> \
  (rejects_late || !kept(PROMISED_FINAL)) && (!this.elsewhere || !kept(POLL_DESTINATION)) : \
  rejects_late && !kept(OWN_POLL))

// A worker's LOOKUP, the gateway's READ of the target, or the watchdog's POLL of its lookup URL.
inline apply_finding() {
  only_if(!settled(effect))
  if
  :: settled(word) -> this.state = word
  :: word == RECEIVED ->
     when(this.state != NOT_APPLIED, this.state = RECEIVED)
     each_send(i) { when(open_with_key(i), send[i].state = RECEIVED) }
  :: (word == ABSENT_FINAL || word == NOT_FOUND && !kept(FINAL_ABSENCE)) && is_final ->
     each_send(i) { when(open_with_key(i), send[i].state = NOT_APPLIED; send[i].barred = true) }
  :: else
  fi
}

inline resolve() {
  only_if(unsettled(effect))
  require(SEEN_SEND, about == sends)
  each_send(i) { require(NO_LIVE_SENDER, send[i].state != IN_FLIGHT) }
  require(SEEN_STATE, seen == effect)
  each_send(i) { when(unsettled(send[i].state), send[i].state = word) }
}

// ---- Every move

inline serve() {
  if
  :: move == DISPATCH       -> dispatch()
  :: move == END            -> end_attempt()
  :: move == STOP           -> stopping = true
  :: move == PROPOSE        -> propose()
  :: move == APPROVE        -> approve()
  :: move == DENY           -> deny()
  :: move == EXPIRE         -> expire()
  :: move == BEGIN          -> begin()
  :: move == RESULT || move == GATEWAY_RESULT ->
     require(GATEWAY_ONLY, connected == (move == GATEWAY_RESULT))
     record_result()
  :: move == ORPHAN || move == OVERDUE              -> give_up_on_sender()
  :: move == LOOKUP || move == READ || move == POLL -> apply_finding()
  :: move == RESOLVE        -> resolve()
  :: move == RECONNECT      -> each_send(i) { send[i].elsewhere = true }
  :: move == LEASE_ENDS     -> only_if(attempt[by] == LIVE); attempt[by] = LAPSED
  :: move == APPROVAL_ENDS  -> person_agrees = false
  :: move == WINDOW_ENDS    -> window_open = false
  fi
  sum_up()
answered:
  i = 0; under_key = 0
}
