// Each guard, the promise that is broken without it, and the function under app/requal that holds it.
// A search may remove one. It must then find a way to break that promise.

mtype = {
  ONE_ATTEMPT,        // fenced    rules.eligibility.blockers
  LEASE,              // fenced    services.attempts.fencing.lease_lost
  LEASE_CLOCK,        // fenced    rules.liveness.ending

  STOP_AT_GATE,       // stopped   rules.eligibility.blockers
  STOP_AT_BEGIN,      // stopped   services.attempts.fencing.barrier

  PERMISSION,         // approved  rules.operations.check_allowed
  POLICY_AT_BEGIN,    // approved  services.operations.sends.begin_locked
  APPROVAL_CLOCK,     // approved  rules.operations.is_approved_for
  DENIAL_STANDS,      // approved  services.operations.approvals._seek_approval
  STILL_AWAITED,      // approved  services.operations.approvals.approve

  NOT_UNDER_WAY,      // once      rules.operations.check_unsent
  NOT_SETTLED,        // once      rules.operations.check_unsent
  EVERY_SEND,         // once      rules.sends.effect_of
  SAME_OPERATION,     // once      services.gateway.repeats.operation_key

  REPLAY_SAFE,        // once      rules.sends.may_replay
  REPLAY_WINDOW,      // once      rules.sends.may_replay
  REPLAY_KEY,         // once      rules.sends.next_send
  REPLAY_DESTINATION, // once      services.operations.operations.replay_window_at

  OWN_SEND,           // once      services.operations.sends.record_locked
  FIRST_WORD,         // once      rules.sends.after_result
  GATEWAY_ONLY,       // once      services.operations.sends.refuse_connected

  FINAL_ABSENCE,      // once      services.operations.lookups._apply
  OWN_POLL,           // once      services.operations.lookups.submit
  PROMISED_FINAL,     // once      services.operations.lookups.record_poll
  POLL_DESTINATION,   // once      services.operations.lookups.record_poll
  ASKED_KEY,          // once      rules.sends.open_with_key

  NO_LIVE_SENDER,     // once      services.operations.lookups.resolve
  SEEN_STATE,         // once      services.operations.lookups.resolve
  SEEN_SEND           // once      rules.operations.check_same_send
}

mtype removed

#define kept(guard) (removed != guard)
