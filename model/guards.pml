// Each guard, the promise that rests on it, the function under app/requal that holds it, and the settings in
// which it matters. A search may remove one, and must then find a way to break that promise.

mtype = {
  ONE_ATTEMPT,        // fenced    rules.eligibility.blockers
  LEASE,              // fenced    services.attempts.fencing.lease_lost
  LEASE_CLOCK,        // fenced    rules.liveness.ending

  STOP_AT_GATE,       // stopped   rules.eligibility.blockers                         supervised
  STOP_AT_BEGIN,      // stopped   services.attempts.fencing.barrier                  supervised

  PERMISSION,         // approved  rules.operations.check_allowed                     supervised
  POLICY_AT_BEGIN,    // approved  services.operations.sends.begin_locked             supervised
  APPROVAL_CLOCK,     // approved  rules.operations.is_approved_for                   supervised
  DENIAL_STANDS,      // approved  services.operations.approvals._seek_approval       supervised
  STILL_AWAITED,      // approved  services.operations.approvals.approve              supervised

  NOT_UNDER_WAY,      // once      rules.operations.check_unsent
  NOT_SETTLED,        // once      rules.operations.check_unsent
  EVERY_SEND,         // once      rules.sends.effect_of                              replay_safe three_sends
  SAME_OPERATION,     // once      services.gateway.repeats.operation_key             connected

  REPLAY_SAFE,        // once      rules.sends.may_replay
  REPLAY_WINDOW,      // once      rules.sends.may_replay                             replay_safe
  REPLAY_KEY,         // once      rules.sends.next_send                              replay_safe
  REPLAY_DESTINATION, // once      services.operations.operations.replay_window_at    replay_safe connected

  OWN_SEND,           // once      services.operations.sends.record_locked
  FIRST_WORD,         // once      rules.sends.after_result
  GATEWAY_ONLY,       // once      services.operations.sends.refuse_connected         connected

  FINAL_ABSENCE,      // once      services.operations.lookups._apply                 rejects_late
  OWN_POLL,           // once      services.operations.lookups.submit                 rejects_late
  PROMISED_FINAL,     // once      services.operations.lookups.record_poll
  POLL_DESTINATION,   // once      services.operations.lookups.record_poll            connected rejects_late
  ASKED_KEY,          // once      rules.sends.open_with_key                          rejects_late three_sends

  NO_LIVE_SENDER,     // once      services.operations.lookups.resolve
  SEEN_STATE,         // once      services.operations.lookups.resolve
  SEEN_SEND           // once      rules.operations.check_same_send                   three_sends
}

mtype removed

#define kept(guard) (removed != guard)
