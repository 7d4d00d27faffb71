import FerryHome

/// Limits how often the user is asked about offers from strangers. `Admission` owns it and passes the time
/// in.
///
/// Anyone can generate any number of keys, so all strangers share a few slots. A question occupies a slot
/// while it waits and, unless it is accepted, for `KitLimits.quietTime` afterwards.
struct StrangerQuestions {
  /// Whether the user may be asked about a stranger's offer.
  enum Turn {
    case now
    /// The device has just withdrawn an offer, so the caller must wait briefly and call `begin` again.
    case soon
    /// The device already has an open question, or no slot is free. The sender should try again later.
    case later
    /// The device's last offer was declined a moment ago, so this offer is declined without a question.
    case quiet
  }

  enum Ending { case accepted, declined, withdrawn }

  private struct Slot {
    let device: DeviceID
    /// How and when the question ended, or nil while the question is open.
    var end: (how: Ending, time: ContinuousClock.Instant)?
  }

  private var slots: [Slot] = []

  /// Returns whether the user may be asked about an offer from `device`. A result of `.now` occupies a slot,
  /// and the caller must then call `end`.
  mutating func begin(for device: DeviceID, isFromPage: Bool = false, at now: ContinuousClock.Instant) -> Turn
  {
    slots.removeAll { slot in
      guard let end = slot.end else { return false }
      return now - end.time >= KitLimits.quietTime
    }
    for slot in slots where slot.device == device {
      guard let end = slot.end else { return .later }
      // A visitor may offer again at once: the user gave it the page's URL, and it may just have picked the
      // wrong photo.
      if end.how == .declined, !isFromPage { return .quiet }
      if end.how == .withdrawn, now - end.time < KitLimits.pauseAfterWithdrawal { return .soon }
    }
    guard slots.count < KitLimits.questionsOfStrangers else { return .later }
    slots.append(Slot(device: device))
    return .now
  }

  mutating func end(for device: DeviceID, as how: Ending, at now: ContinuousClock.Instant) {
    guard let index = slots.firstIndex(where: { $0.device == device && $0.end == nil }) else { return }
    if how == .accepted { slots.remove(at: index) } else { slots[index].end = (how, now) }
  }
}
