import FerryHome
import Nearby
import NearbyResources

/// The state function of a transfer, for both directions. It does no I/O and reads no clock.
extension TransferRecord {
  mutating func apply(_ change: TransferChange, in world: Circumstances) -> [TransferEffect] {
    switch change {
    case .paused: pause()
    case .resumed: resume()
    case .cancelled(let cause): cancel(cause, in: world)
    case .putFirst(let rank): putFirst(rank)
    case .heard(let kind, let version): hear(kind, about: version, in: world)
    case .disconnected: forgetPeerPause()
    case .ready(let version, let size): becomeReady(as: version, size, in: world)
    case .unready(let delay): becomeUnready(delay)
    case .withheld(let outcome, let version): withhold(outcome, version)
    case .released(let cause): release(cause, in: world)
    case .adopted: adopt(in: world)
    case .began(let attempt, let version, let size): begin(attempt, version, size)
    case .progressed(let bytes, let rate): advance(to: bytes, at: rate)
    case .delayed(let delay): wait(delay)
    case .stopped(let error): stop(after: error, in: world)
    case .ended(let ending, let hold): end(ending, hold: hold, in: world)
    case .discarded(let asked, let isTooLate):
      if asked != version || !wish.isCancel || outcome != nil {
        []
      } else {
        isTooLate ? giveUpCancel(in: world) : end(.cancelled(""), in: world)
      }
    case .restored: restore(in: world)
    case .expired: expire(in: world)
    }
  }

  // MARK: Pausing

  private mutating func pause() -> [TransferEffect] {
    guard isOpen, wish == .go else { return [] }
    wish = .pause
    return [.save(.durably)] + halt(.pause) + sayIfKnown(.pause) + reportIfShown(.paused)
  }

  private mutating func resume() -> [TransferEffect] {
    if isHeld {
      wasAsked = true
      return reopen(wishing: .go) + [.handBack(.changed)]
    }
    guard isOpen, wish == .pause else { return [] }
    wish = .go
    return [.save(.durably)] + halt(.resume) + sayIfKnown(.go) + reportIfShown(.resumed)
  }

  private mutating func putFirst(_ newRank: Int64) -> [TransferEffect] {
    rank = newRank
    // It may stand last in an offer that is under way.
    return [.save(.durably)] + (isFlowing || isAttended ? [] : halt(.putOff))
  }

  private mutating func notePeerPause(_ isPaused: Bool) -> [TransferEffect] {
    guard outcome == nil, exchange(&isPausedByPeer, with: isPaused) != isPaused, wish == .go else {
      return []
    }
    return reportIfShown(isPaused ? .paused : .resumed)
  }

  /// A receiver says its pauses again on each connection, so one that it has lost holds nothing up.
  private mutating func forgetPeerPause() -> [TransferEffect] {
    if isOutgoing { isPausedByPeer = false }
    return []
  }

  // MARK: Cancelling

  private mutating func cancel(_ cause: Cause, in world: Circumstances) -> [TransferEffect] {
    guard isOpen else { return [] }
    wish = .cancel(cause)
    guard outcome == nil else {
      if cause == .user { outcomeVersion = 0 }
      return [.save(.durably), .handBack(.changed)]
    }
    isUntold = isStored && mayBeKnown && [.user, .removed, .readdressed].contains(cause)
    // A forgotten sender loses its part, but may offer the item again as a stranger.
    let how: Halt = cause == .forgotten && !isOutgoing && isStored ? .putOff : .cancel
    // Only the receiver knows whether a running item is being committed, so the attempt has the last word.
    return [.save(.durably)] + (attempt == nil ? completeCancel(in: world) : halt(how))
  }

  private mutating func completeCancel(in world: Circumstances) -> [TransferEffect] {
    stage = .idle
    return isOutgoing || !isStored ? end(.cancelled(""), in: world) : [.discard]
  }

  /// The inbox has begun to commit the item, so the sender must offer it once more and get its receipt.
  private mutating func giveUpCancel(in world: Circumstances) -> [TransferEffect] {
    // A sender that has cancelled may never come back.
    if wish == .cancel(.peer) { return [.say(.tooLate, version: version)] + lapse() }
    wish = world.standingWish
    isUntold = false
    expiry = world.time + world.partialLifetime
    return [.save(.durably), .say(wish == .pause ? .pause : .go, version: version)]
  }

  private mutating func hear(_ kind: SteeringNote.Kind, about said: UInt128, in world: Circumstances)
    -> [TransferEffect]
  {
    switch kind {
    case .go, .pause: return notePeerPause(kind == .pause)
    case .cancel: return hearCancel(of: said, in: world)
    case .heard: return said == version ? noteTold(in: world) : []
    case .tooLate: return said == version ? takeBackCancel(in: world) : []
    }
  }

  /// The item arrived before the cancel did. If that version is still here, one more offer fetches the receipt.
  private mutating func takeBackCancel(in world: Circumstances) -> [TransferEffect] {
    guard isOutgoing, hasCancelToSay else { return [] }
    isUntold = false
    outcome = nil
    expiry = .max
    mayBeLogged = true
    if isReleased || item == nil || (wish == .cancel(.user) && isInOutbox && outcomeVersion != version) {
      return [.save(.durably), .retract] + end(.delivered(Receipt(bytes: size.bytes ?? 0)), in: world)
    }
    if wish.isCancel { wish = world.standingWish }
    return [.save(.durably), .retract, .handBack(.changed)]
  }

  private mutating func hearCancel(of said: UInt128, in world: Circumstances) -> [TransferEffect] {
    let answer: [TransferEffect] = [.say(.heard, version: said)]
    guard outcome == nil else { return (said == version ? noteTold(in: world) : []) + answer }
    // The receiver's cancel has ended its pause, also for a later version.
    if isOutgoing { return (said == version ? cancel(.peer, in: world) : notePeerPause(false)) + answer }
    // A receiver answers when it knows whether the item has arrived, also if its own user cancelled first.
    var effects: [TransferEffect] = cancel(.peer, in: world)
    wish = .cancel(.peer)
    isUntold = false
    if exchange(&version, with: said) != said {
      // The sender has given up a later version, so an attempt at an earlier one is of no use either.
      effects = [.save(.durably)] + halt(.putOff) + completeCancel(in: world)
    }
    return effects
  }

  private mutating func noteTold(in world: Circumstances) -> [TransferEffect] {
    guard isUntold, outcome == .cancelled else { return [] }
    isUntold = false
    expiry = isOutgoing ? .max : world.time + KitLimits.toldCancelMemory
    return [.save(.now), isOpen ? .renew : .handBack(.changed)]
  }

  /// Lets an item that has ended go again. After a cancel that takes a new ID, once the other device has heard.
  private mutating func reopen(wishing newWish: Wish) -> [TransferEffect] {
    wish = newWish
    bytes = 0
    guard outcome != .cancelled else { return [.save(.durably)] + (isUntold ? [] : [.renew]) }
    outcome = nil
    mayBeLogged = true
    return [.save(.durably)]
  }

  // MARK: The source

  private mutating func becomeReady(as found: UInt128, _ foundSize: ItemSize, in world: Circumstances)
    -> [TransferEffect]
  {
    guard attempt == nil, !isReleased else { return [] }
    var effects: [TransferEffect] = []
    if outcome != nil {
      delay = nil
      if isUnconfirmed { return [] }
      if outcomeVersion == 0 { return pinOutcome(to: found) }
      // An item that was resumed after a cancel goes on only once that cancel is heard.
      guard outcomeVersion != found, !isOpen else { return [] }
      if outcome == .arrived, wish.isCancel { return withhold(.cancelled, found) }
      effects = reopen(wishing: wish == .pause ? .pause : world.standingWish)
      guard outcome == nil else { return effects }
    }
    guard flow.device != .nobody else { return effects }
    if stage == .idle { delay = nil }
    stage = .queued
    size = foundSize
    return effects + (exchange(&version, with: found) == found ? [] : [.save(.later)])
  }

  private mutating func pinOutcome(to found: UInt128) -> [TransferEffect] {
    outcomeVersion = found
    if version == 0 { version = found }
    return [.save(.now)] + sayCancel
  }

  private mutating func becomeUnready(_ reason: Delay?) -> [TransferEffect] {
    guard attempt == nil else { return halt(.putOff) }
    stage = .idle
    delay = reason
    return hide()
  }

  private mutating func withhold(_ newOutcome: Outcome, _ about: UInt128) -> [TransferEffect] {
    guard attempt == nil, outcome != .cancelled else { return [] }
    stage = .idle
    outcome = newOutcome
    outcomeVersion = about
    return [.save(.durably)] + hide()
  }

  private mutating func release(_ cause: Cause, in world: Circumstances) -> [TransferEffect] {
    let wasSaid: Bool = hasCancelToSay
    isReleased = true
    if cause == .untrusted { isUntold = false }
    guard outcome == nil else {
      // The wish tells a later run that the record is not about whatever has that name then.
      wish = .cancel(cause)
      return (isUntold ? [.save(.now)] : []) + (wasSaid ? [] : sayCancel)
    }
    // What was never ready was never offered.
    mayBeKnown = mayBeKnown && version != 0
    return mayBeKnown ? cancel(cause, in: world) : lapse()
  }

  private mutating func adopt(in world: Circumstances) -> [TransferEffect] {
    isReleased = false
    return outcome == nil ? [] : reopen(wishing: world.standingWish)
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
    return [.save(wasAsked || size.sizeClass > 0 ? .now : .later)] + (wish == .pause ? halt(.pause) : [])
  }

  private mutating func advance(to count: Int64, at rate: Int64?) -> [TransferEffect] {
    let isNews: Bool = count != bytes || rate != bytesPerSecond
    bytes = count
    bytesPerSecond = rate
    guard wish == .go else { return [] }
    delay = nil
    guard exchange(&isFlowing, with: true) else { return show() + [.report(.started)] }
    return isNews ? [.report(.progress)] : []
  }

  private mutating func wait(_ reason: Delay) -> [TransferEffect] {
    guard outcome == nil else { return [] }
    let isNews: Bool = !reason.repeats(delay) || !isShown
    delay = reason
    isFlowing = false
    return isNews && wish == .go && !isPausedByPeer ? show() + [.report(.waiting)] : []
  }

  private mutating func stop(after error: any Error, in world: Circumstances) -> [TransferEffect] {
    guard outcome == nil else { return [] }
    let setback = Setback(error)
    if wish.isCancel, (error as? NearbyError)?.code != .cancelled { return completeCancel(in: world) }
    if setback == .refused || (setback == .failed && !isOutgoing) {
      return end(TransferEnding(error), in: world)
    }
    stage = .resting
    isFlowing = false
    // Each of many items that share a broken link need not say so.
    let isTold: Bool = setback == .noRoom || setback == .unwritable || (isShown && setback.isPassing)
    let news: [TransferEffect] = isTold ? (error as? NearbyError).map { wait(.failure($0)) } ?? [] : []
    if isOutgoing { return news + (bytes > 0 ? [.save(.later)] : []) + [.handBack(.stopped(error))] }
    guard isStored else { return news + lapse() }
    expiry = world.time + KitLimits.interruptedMemory
    return news + [.save(.now)]
  }

  private mutating func end(_ reported: TransferEnding, hold: String? = nil, in world: Circumstances)
    -> [TransferEffect]
  {
    guard outcome == nil else { return [] }
    var ending: TransferEnding = reported
    if case .cancel(let cause) = wish, !ending.hasArrived { ending = .cancelled(cause.words) }
    // Nothing is told of an item that was only taken out of the outbox again, or that a sender cancelled before it came.
    let isDecided: Bool = ending.outcome == .declined || wish == .cancel(.user)
    let isLogged: Bool = !name.isEmpty && flow.device != .nobody && (mayBeKnown || !isInOutbox || isDecided)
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
    case .cancelled: effects += endCancelled(in: world)
    // The same `ferry send` may be run again, and then resumes.
    case .failed where isAttended && isStored: break
    case .declined(let reason), .failed(let reason):
      outcome = .held(reason)
      effects.append(.save(.durably))
    }
    return effects + (isOutgoing ? [.handBack(.ended(ending))] : [])
  }

  private mutating func arrive(hold: String?) -> [TransferEffect] {
    var answer: [TransferEffect] = []
    // A later version has the same ID, so the sender must not go on taking it for paused.
    if !isOutgoing, wish != .go {
      answer = [.say(wish == .cancel(.peer) ? .tooLate : .go, version: version)]
    }
    outcome = hold.map(Outcome.held) ?? .arrived
    isUntold = false
    // The user's cancel still holds if the item has changed since this version was offered.
    if wish.isCancel, wish != .cancel(.user) { wish = .go }
    return [.save(hold == nil ? .later : .durably)] + answer
  }

  private mutating func endCancelled(in world: Circumstances) -> [TransferEffect] {
    outcome = .cancelled
    // The user meant the item as it is now, which may not be as it was last seen.
    if wish == .cancel(.user) { outcomeVersion = 0 }
    if isUntold { expiry = world.time + KitLimits.untoldCancelMemory }
    guard wish == .cancel(.peer), !isOutgoing else {
      if !wish.isCancel { wish = .cancel(.peer) }
      return [.save(.durably)] + sayCancel
    }
    // An offer that was made before the cancel may still be on its way.
    if isStored { expiry = world.time + KitLimits.interruptedMemory }
    return [.save(.durably), .say(.heard, version: version)]
  }

  /// The last report shows the whole, also of a stream and of files that were there already.
  private mutating func reportLastProgress(of ending: TransferEnding) -> [TransferEffect] {
    guard let whole = ending.bytes else { return show() }
    bytes = whole
    size.bytes = size.bytes ?? whole
    return show() + [.report(exchange(&isFlowing, with: true) ? .progress : .started)]
  }

  // MARK: Time

  private mutating func restore(in world: Circumstances) -> [TransferEffect] {
    mayBeKnown = flow.device != .nobody
    mayBeLogged = true
    isReleased = isInOutbox && [.removed, .readdressed, .untrusted].map(Wish.cancel).contains(wish)
    guard outcome == nil else { return [] }
    if !isOutgoing { expiry = min(expiry, world.time) + world.partialLifetime }
    return wish.isCancel ? completeCancel(in: world) : []
  }

  private mutating func expire(in world: Circumstances) -> [TransferEffect] {
    expiry = .max
    if isUntold, outcome == .cancelled, isOutgoing { return noteTold(in: world) }
    guard outcome == nil else { return lapse() }
    if wish == .go, stage != .resting { return lapse() }
    expiry = world.time + world.partialLifetime
    return wish == .go ? becomeUnready(delay) : []
  }

  /// Finishes the record without a word to the history or the other device.
  private mutating func lapse() -> [TransferEffect] {
    stage = .idle
    outcome = .held("")
    isUntold = false
    expiry = .max
    return hide()
  }

  // MARK: Effects

  private var sayCancel: [TransferEffect] { hasCancelToSay ? [.say(.cancel, version: version)] : [] }

  private func halt(_ halt: Halt) -> [TransferEffect] { attempt.map { [.halt(halt, attempt: $0)] } ?? [] }

  private func sayIfKnown(_ kind: SteeringNote.Kind) -> [TransferEffect] {
    mayBeKnown && outcome == nil ? [.say(kind, version: version)] : []
  }

  private func reportIfShown(_ milestone: TransferEffect.Milestone) -> [TransferEffect] {
    isShown ? [.report(milestone)] : []
  }

  private mutating func show() -> [TransferEffect] {
    exchange(&isShown, with: true) || isOutgoing ? [] : [.report(.offer)]
  }

  private mutating func hide() -> [TransferEffect] {
    exchange(&isShown, with: false) ? [.report(.interrupted)] : []
  }
}
