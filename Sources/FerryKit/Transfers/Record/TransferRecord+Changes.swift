import FerryHome
import Nearby
import NearbyResources

/// The state machine of a transfer, for both directions. It does no I/O and reads no clock.
extension TransferRecord {
  /// Applies one change to the record, and returns the effects that the caller must carry out in order.
  mutating func apply(_ change: TransferChange, in context: TransferContext) -> [TransferEffect] {
    switch change {
    case .paused: pause()
    case .resumed: resume()
    case .cancelled(let cause): cancel(cause, in: context)
    case .putFirst(let rank): putFirst(rank)
    case .noteReceived(let kind, let version): receiveNote(kind, about: version, in: context)
    case .disconnected: clearPeerPause()
    case .ready(let version, let size): becomeReady(as: version, size, in: context)
    case .unready(let delay): becomeUnready(delay)
    case .withheld(let outcome, let version): withhold(outcome, version)
    case .released(let cause): release(cause, in: context)
    case .adopted: adopt(in: context)
    case .began(let attempt, let version, let size): begin(attempt, version, size)
    case .progressed(let bytes, let rate): advance(to: bytes, at: rate)
    case .delayed(let delay): wait(delay)
    case .stopped(let error): stop(after: error, in: context)
    case .ended(let ending, let hold): end(ending, hold: hold, in: context)
    case .discarded(let discarded, let isTooLate):
      finishDiscard(of: discarded, isTooLate: isTooLate, in: context)
    case .restored: restore(in: context)
    case .expired: expire(in: context)
    }
  }

  // MARK: Pausing

  private mutating func pause() -> [TransferEffect] {
    guard isOpen, wish == .go else { return [] }
    wish = .pause
    return [.save(.durably)] + command(.pause) + noteIfKnown(.pause) + reportIfShown(.paused)
  }

  private mutating func resume() -> [TransferEffect] {
    if isHeld {
      wasAsked = true
      return reopen(wishing: .go) + [.updateOwner(.changed)]
    }
    guard isOpen, wish == .pause else { return [] }
    wish = .go
    return [.save(.durably)] + command(.resume) + noteIfKnown(.go) + reportIfShown(.resumed)
  }

  private mutating func putFirst(_ newRank: Int64) -> [TransferEffect] {
    rank = newRank
    // The item may be last in a running offer. Postponing it lets a new offer send it at once.
    return [.save(.durably)] + (isFlowing || isAttended ? [] : command(.postpone))
  }

  /// Records that the other device's user has paused or resumed the transfer. Does nothing once the transfer
  /// has an outcome.
  private mutating func setPausedByPeer(_ isPaused: Bool) -> [TransferEffect] {
    guard outcome == nil else { return [] }
    let wasPaused: Bool = exchange(&isPausedByPeer, with: isPaused)
    guard wasPaused != isPaused else { return [] }
    let saving: [TransferEffect] = isOutgoing ? [] : [.save(.now)]
    return saving + (wish == .go ? reportIfShown(isPaused ? .paused : .resumed) : [])
  }

  /// Clears the receiver's pause of an outgoing transfer when the connection ends. The receiver repeats its
  /// pauses on each connection, so a pause that the receiver has forgotten cannot block the transfer.
  private mutating func clearPeerPause() -> [TransferEffect] {
    if isOutgoing { isPausedByPeer = false }
    return []
  }

  // MARK: Cancelling

  private mutating func cancel(_ cause: Cause, in context: TransferContext) -> [TransferEffect] {
    guard isOpen else { return [] }
    wish = .cancel(cause)
    guard outcome == nil else {
      // The item was resumed after a cancel that is still unacknowledged, so that cancel applies again.
      if cause == .user { outcomeVersion = 0 }
      return [.save(.durably), .updateOwner(.changed)]
    }
    isCancelUnacknowledged = isStored && mayBeKnown && [.user, .removed, .readdressed].contains(cause)
    // A sender that is no longer trusted loses its partial content, but may offer the item again as a
    // stranger. Its attempt is therefore postponed and not cancelled.
    let attemptCommand: AttemptCommand = cause == .forgotten && !isOutgoing && isStored ? .postpone : .cancel
    // Only the receiver knows whether a running item is being committed, so the attempt's result decides
    // whether the cancel succeeds.
    return [.save(.durably)] + (attempt == nil ? completeCancel(in: context) : command(attemptCommand))
  }

  /// Ends a cancelled transfer that has no attempt. A stored incoming transfer only asks the inbox to discard
  /// its content, and `finishDiscard` handles the answer.
  private mutating func completeCancel(in context: TransferContext) -> [TransferEffect] {
    stage = .idle
    return isOutgoing || !isStored ? end(.cancelled(""), in: context) : [.discard]
  }

  /// Ends a cancelled incoming transfer once the inbox has discarded its content, or withdraws the cancel if
  /// the inbox was too late. The answer is ignored if it is about another version, or if no cancel is
  /// pending.
  private mutating func finishDiscard(of discarded: UInt128, isTooLate: Bool, in context: TransferContext)
    -> [TransferEffect]
  {
    guard discarded == version, wish.isCancel, outcome == nil else { return [] }
    return isTooLate ? withdrawCancelAsReceiver(in: context) : end(.cancelled(""), in: context)
  }

  /// Withdraws the cancel of an incoming item that the inbox has already begun to commit. If the sender
  /// cancelled, it is told `tooLate` and the transfer ends. Otherwise the transfer stays open, and the sender
  /// must offer the item once more to get its receipt.
  private mutating func withdrawCancelAsReceiver(in context: TransferContext) -> [TransferEffect] {
    // A sender that has cancelled may never connect again, so the record does not wait for another offer.
    if wish == .cancel(.peer) { return [.sendNote(.tooLate, version: version)] + endSilently() }
    wish = context.standingWish
    isCancelUnacknowledged = false
    expiry = context.time + context.partialLifetime
    return [.save(.durably), .sendNote(wish == .pause ? .pause : .go, version: version)]
  }

  private mutating func receiveNote(
    _ kind: SteeringNote.Kind, about notedVersion: UInt128, in context: TransferContext
  )
    -> [TransferEffect]
  {
    switch kind {
    case .go, .pause: return setPausedByPeer(kind == .pause)
    case .cancel: return receiveCancel(of: notedVersion, in: context)
    case .heard: return notedVersion == version ? markCancelAcknowledged(in: context) : []
    case .tooLate: return notedVersion == version ? withdrawCancelAsSender(in: context) : []
    }
  }

  /// Withdraws the unacknowledged cancel of an outgoing item that arrived before the cancel did. If the
  /// outbox or a queued send still has that version, one more offer fetches the receipt. Otherwise the
  /// transfer ends as delivered at once.
  private mutating func withdrawCancelAsSender(in context: TransferContext) -> [TransferEffect] {
    guard isOutgoing, hasCancelToSend else { return [] }
    isCancelUnacknowledged = false
    outcome = nil
    expiry = .max
    mayBeLogged = true
    if isReleased || item == nil || (wish == .cancel(.user) && isInOutbox && outcomeVersion != version) {
      return [.save(.durably), .retract] + end(.delivered(Receipt(bytes: size.bytes ?? 0)), in: context)
    }
    if wish.isCancel { wish = context.standingWish }
    return [.save(.durably), .retract, .updateOwner(.changed)]
  }

  /// Handles a cancel from the other device, and acknowledges the cancel as soon as its outcome is certain.
  private mutating func receiveCancel(of notedVersion: UInt128, in context: TransferContext)
    -> [TransferEffect]
  {
    let answer: [TransferEffect] = [.sendNote(.heard, version: notedVersion)]
    guard outcome == nil else {
      return (notedVersion == version ? markCancelAcknowledged(in: context) : []) + answer
    }
    // The receiver's cancel also lifts the receiver's pause, even if the source has a later version by now.
    if isOutgoing {
      return (notedVersion == version ? cancel(.peer, in: context) : setPausedByPeer(false)) + answer
    }
    // A receiver answers only once it knows whether the item has arrived, even if its own user cancelled
    // first.
    var effects: [TransferEffect] = cancel(.peer, in: context)
    wish = .cancel(.peer)
    isCancelUnacknowledged = false
    if exchange(&version, with: notedVersion) != notedVersion {
      // The sender has cancelled a later version, so an attempt at an earlier version is useless too.
      effects = [.save(.durably)] + command(.postpone) + completeCancel(in: context)
    }
    return effects
  }

  /// Records that the other device knows of this device's cancel. An item that was resumed in the meantime
  /// then gets a new record. Does nothing unless the transfer has ended with an unacknowledged cancel.
  private mutating func markCancelAcknowledged(in context: TransferContext) -> [TransferEffect] {
    guard isCancelUnacknowledged, outcome == .cancelled else { return [] }
    isCancelUnacknowledged = false
    expiry = isOutgoing ? .max : context.time + KitLimits.toldCancelMemory
    return [.save(.now), isOpen ? .renew : .updateOwner(.changed)]
  }

  /// Reopens a transfer that has ended. A cancelled transfer needs a new record and ID instead, which is
  /// created only after the other device has acknowledged the cancel.
  private mutating func reopen(wishing newWish: Wish) -> [TransferEffect] {
    wish = newWish
    bytes = 0
    guard outcome != .cancelled else { return [.save(.durably)] + (isCancelUnacknowledged ? [] : [.renew]) }
    outcome = nil
    mayBeLogged = true
    return [.save(.durably)]
  }

  // MARK: The source

  /// Queues the transfer with the source version that was found, unless the transfer is running, was released
  /// or has no device yet. A transfer that has ended is reopened only if the source has changed since, and
  /// never while it waits for the user to confirm its device.
  private mutating func becomeReady(as found: UInt128, _ foundSize: ItemSize, in context: TransferContext)
    -> [TransferEffect]
  {
    guard attempt == nil, !isReleased else { return [] }
    var effects: [TransferEffect] = []
    if outcome != nil {
      delay = nil
      if isUnconfirmed { return [] }
      if outcomeVersion == 0 { return pinOutcome(to: found) }
      // An item that was resumed after a cancel must wait until that cancel is acknowledged.
      guard outcomeVersion != found, !isOpen else { return [] }
      if outcome == .arrived, wish.isCancel { return withhold(.cancelled, found) }
      effects = reopen(wishing: wish == .pause ? .pause : context.standingWish)
      guard outcome == nil else { return effects }
    }
    guard flow.device != .unassigned else { return effects }
    if stage == .idle { delay = nil }
    stage = .queued
    size = foundSize
    let hasNewVersion: Bool = exchange(&version, with: found) != found
    return effects + (hasNewVersion ? [.save(.later)] : [])
  }

  /// Sets the source version that the outcome applies to, for an outcome that had none. A cancel that was
  /// waiting for that version is then sent.
  private mutating func pinOutcome(to found: UInt128) -> [TransferEffect] {
    outcomeVersion = found
    if version == 0 { version = found }
    return [.save(.now)] + cancelNote
  }

  private mutating func becomeUnready(_ reason: Delay?) -> [TransferEffect] {
    guard attempt == nil else { return command(.postpone) }
    stage = .idle
    delay = reason
    return hide()
  }

  private mutating func withhold(_ newOutcome: Outcome, _ itemVersion: UInt128) -> [TransferEffect] {
    guard attempt == nil, outcome != .cancelled else { return [] }
    stage = .idle
    outcome = newOutcome
    outcomeVersion = itemVersion
    return [.save(.durably)] + hide()
  }

  /// Marks the record as no longer belonging to its outbox item. An unfinished transfer is cancelled if the
  /// other device may know of it, and otherwise ends without a line in the history.
  private mutating func release(_ cause: Cause, in context: TransferContext) -> [TransferEffect] {
    let wasCancelSent: Bool = hasCancelToSend
    isReleased = true
    if cause == .untrusted { isCancelUnacknowledged = false }
    guard outcome == nil else {
      // The stored wish shows a later run that this record does not belong to a new item of the same name.
      wish = .cancel(cause)
      return (isCancelUnacknowledged ? [.save(.now)] : []) + (wasCancelSent ? [] : cancelNote)
    }
    // An item that never had a version was never offered.
    mayBeKnown = mayBeKnown && version != 0
    return mayBeKnown ? cancel(cause, in: context) : endSilently()
  }

  private mutating func adopt(in context: TransferContext) -> [TransferEffect] {
    isReleased = false
    return outcome == nil ? [] : reopen(wishing: context.standingWish)
  }

  // MARK: Attempts

  private mutating func begin(_ attempt: Int, _ offered: UInt128, _ offeredSize: ItemSize)
    -> [TransferEffect]
  {
    stage = .running(attempt: attempt)
    version = offered
    size = offeredSize
    expiry = .max
    mayBeKnown = true
    if !isOutgoing { isPausedByPeer = false }
    // Consent and larger items are saved at once. A small item will probably arrive before its save is due.
    return [.save(wasAsked || size.sizeClass > 0 ? .now : .later)] + (wish == .pause ? command(.pause) : [])
  }

  private mutating func advance(to count: Int64, at rate: Int64?) -> [TransferEffect] {
    let hasChanged: Bool = count != bytes || rate != bytesPerSecond
    bytes = count
    bytesPerSecond = rate
    guard wish == .go else { return [] }
    delay = nil
    guard exchange(&isFlowing, with: true) else { return show() + [.report(.started)] }
    return hasChanged ? [.report(.progress)] : []
  }

  /// Records why the transfer is delayed, and reports a `waiting` event unless that reason is already shown.
  /// Nothing is reported while either device has paused the transfer, or while it is being cancelled. Does
  /// nothing once the transfer has an outcome.
  private mutating func wait(_ reason: Delay) -> [TransferEffect] {
    guard outcome == nil else { return [] }
    let hasChanged: Bool = !reason.repeats(delay) || !isShown
    delay = reason
    isFlowing = false
    return hasChanged && wish == .go && !isPausedByPeer ? show() + [.report(.waiting)] : []
  }

  /// Handles an attempt that stopped before the item arrived. A pending cancel is completed. A refusal ends
  /// the transfer, and so does a lasting failure on the receiver. Any other error leaves the transfer open
  /// for another attempt, except that an unstored incoming transfer ends silently.
  private mutating func stop(after error: any Error, in context: TransferContext) -> [TransferEffect] {
    guard outcome == nil else { return [] }
    let failure = FailureKind(error)
    if wish.isCancel, (error as? NearbyError)?.code != .cancelled { return completeCancel(in: context) }
    if failure == .refused || (failure == .failed && !isOutgoing) {
      return end(TransferEnding(error), in: context)
    }
    stage = .betweenAttempts
    isFlowing = false
    // When many items share a lost connection, only those that already had an event report the failure.
    let isReported: Bool = failure == .noRoom || failure == .unwritable || (isShown && failure.isTransient)
    var reports: [TransferEffect] = []
    if isReported, let error = error as? NearbyError { reports = wait(.failure(error)) }
    if isOutgoing { return reports + (bytes > 0 ? [.save(.later)] : []) + [.updateOwner(.stopped(error))] }
    guard isStored else { return reports + endSilently() }
    expiry = context.time + KitLimits.interruptedMemory
    return reports + [.save(.now)]
  }

  private mutating func end(_ reported: TransferEnding, hold: String? = nil, in context: TransferContext)
    -> [TransferEffect]
  {
    guard outcome == nil else { return [] }
    var ending: TransferEnding = reported
    if case .cancel(let cause) = wish, !ending.hasArrived { ending = .cancelled(cause.message) }
    // The history omits an item that left the outbox before it was offered. It also omits an incoming item
    // that was cancelled before its offer came, and so has no name.
    let isDecided: Bool = ending.outcome == .declined || wish == .cancel(.user)
    let isLogged: Bool =
      !name.isEmpty && flow.device != .unassigned && (mayBeKnown || !isInOutbox || isDecided)
    var effects: [TransferEffect] = isLogged ? reportLastProgress(of: ending) : []
    if isLogged { effects.append(.log(ending, attempt: attempt)) }
    stage = .idle
    delay = nil
    isFlowing = false
    isShown = false
    isPausedByPeer = false
    outcomeVersion = version
    expiry = .max
    switch ending {
    case .delivered, .received, .passedOn: effects += arrive(hold: hold)
    case .cancelled: effects += endCancelled(in: context)
    // The record stays open, so that running the same `ferry send` again resumes the transfer.
    case .failed where isAttended && isStored: break
    case .declined(let reason), .failed(let reason):
      outcome = .held(reason)
      effects.append(.save(.durably))
    }
    return effects + (isOutgoing ? [.updateOwner(.ended(ending))] : [])
  }

  /// Records that the item has arrived. With `hold`, the item stays in the outbox for that reason.
  private mutating func arrive(hold: String?) -> [TransferEffect] {
    var answer: [TransferEffect] = []
    // A later version of the item has the same ID, so the sender must not keep regarding that ID as paused.
    if !isOutgoing, wish != .go {
      answer = [.sendNote(wish == .cancel(.peer) ? .tooLate : .go, version: version)]
    }
    outcome = hold.map(Outcome.held) ?? .arrived
    isCancelUnacknowledged = false
    // The user's cancel is kept, because it still applies if the item has changed since this offer.
    if wish.isCancel, wish != .cancel(.user) { wish = .go }
    return [.save(hold == nil ? .later : .durably)] + answer
  }

  private mutating func endCancelled(in context: TransferContext) -> [TransferEffect] {
    outcome = .cancelled
    // The user cancelled the item in its current state, which may differ from the last version that was
    // scanned.
    if wish == .cancel(.user) { outcomeVersion = 0 }
    if isCancelUnacknowledged { expiry = context.time + KitLimits.untoldCancelMemory }
    guard wish == .cancel(.peer), !isOutgoing else {
      if !wish.isCancel { wish = .cancel(.peer) }
      return [.save(.durably)] + cancelNote
    }
    // The record is kept for a while, to refuse an offer that was sent before the cancel and is still in
    // transit.
    if isStored { expiry = context.time + KitLimits.interruptedMemory }
    return [.save(.durably), .sendNote(.heard, version: version)]
  }

  /// Reports the bytes that arrived as the final progress, even for a stream or for files that the receiver
  /// already had. If nothing arrived, only marks the transfer as shown.
  private mutating func reportLastProgress(of ending: TransferEnding) -> [TransferEffect] {
    guard let whole = ending.bytes else { return show() }
    bytes = whole
    size.bytes = size.bytes ?? whole
    let wasFlowing: Bool = exchange(&isFlowing, with: true)
    return show() + [.report(wasFlowing ? .progress : .started)]
  }

  // MARK: Time

  /// Rebuilds the unstored state of a record that was read from the database, and completes a pending cancel.
  private mutating func restore(in context: TransferContext) -> [TransferEffect] {
    mayBeKnown = flow.device != .unassigned
    mayBeLogged = true
    isReleased = isInOutbox && [.removed, .readdressed, .untrusted].map(Wish.cancel).contains(wish)
    guard outcome == nil else { return [] }
    // The database holds the time at which an open incoming transfer was last saved, and not its expiry.
    if !isOutgoing { expiry = min(expiry, context.time) + context.partialLifetime }
    return wish.isCancel ? completeCancel(in: context) : []
  }

  /// Handles the passing of `expiry`. An interrupted incoming transfer first becomes idle, and ends at its
  /// next expiry unless it is paused. A sender's unacknowledged cancel counts as acknowledged. Any other
  /// cancelled record is forgotten.
  private mutating func expire(in context: TransferContext) -> [TransferEffect] {
    expiry = .max
    if isCancelUnacknowledged, outcome == .cancelled, isOutgoing {
      return markCancelAcknowledged(in: context)
    }
    guard outcome == nil else { return endSilently() }
    if wish == .go, stage != .betweenAttempts { return endSilently() }
    expiry = context.time + context.partialLifetime
    return wish == .go ? becomeUnready(delay) : []
  }

  /// Ends the transfer without adding to the history or notifying the other device.
  private mutating func endSilently() -> [TransferEffect] {
    stage = .idle
    outcome = .held("")
    isCancelUnacknowledged = false
    expiry = .max
    return hide()
  }

  // MARK: Effects

  /// The effect that sends this device's cancel, or no effect if no cancel is ready to be sent.
  private var cancelNote: [TransferEffect] { hasCancelToSend ? [.sendNote(.cancel, version: version)] : [] }

  /// Returns the effect that passes a command to the running attempt, or no effect if no attempt is running.
  private func command(_ command: AttemptCommand) -> [TransferEffect] {
    guard let attempt else { return [] }
    return [.command(command, attempt: attempt)]
  }

  private func noteIfKnown(_ kind: SteeringNote.Kind) -> [TransferEffect] {
    mayBeKnown && outcome == nil ? [.sendNote(kind, version: version)] : []
  }

  private func reportIfShown(_ milestone: TransferEffect.Milestone) -> [TransferEffect] {
    isShown ? [.report(milestone)] : []
  }

  /// Marks the transfer as shown to the user. Returns the `offer` event if the transfer is incoming and was
  /// not shown yet.
  private mutating func show() -> [TransferEffect] {
    let wasShown: Bool = exchange(&isShown, with: true)
    return wasShown || isOutgoing ? [] : [.report(.offer)]
  }

  /// Marks the transfer as not shown. If it was shown, an `interrupted` event ends its series of events.
  private mutating func hide() -> [TransferEffect] {
    exchange(&isShown, with: false) ? [.report(.interrupted)] : []
  }
}
