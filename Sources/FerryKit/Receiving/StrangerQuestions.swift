import FerryHome

/// How often unpaired devices may put a question to the user. `Admission` keeps one. It reads no clock.
///
/// Keys cost nothing, so all strangers share a few places. A question holds one while it waits and, unless it
/// was accepted, for a while after.
struct StrangerQuestions {
  enum Turn {
    case now
    /// It has just withdrawn a question, and the next one waits for a moment.
    case soon
    case later, quiet
  }

  enum Ending { case accepted, declined, withdrawn }

  private struct Place {
    let device: DeviceID
    var end: (how: Ending, time: ContinuousClock.Instant)?
  }

  private var places: [Place] = []

  /// After `.now`, the caller must `end` the question.
  mutating func begin(for device: DeviceID, isFromPage: Bool = false, at now: ContinuousClock.Instant) -> Turn
  {
    places.removeAll { $0.end.map { now - $0.time >= KitLimits.quietTime } == true }
    for place in places where place.device == device {
      guard let end = place.end else { return .later }
      // A visitor was given the page's link by the user, and may just have picked the wrong photo.
      if end.how == .declined, !isFromPage { return .quiet }
      if end.how == .withdrawn, now - end.time < KitLimits.pauseAfterWithdrawal { return .soon }
    }
    guard places.count < KitLimits.questionsOfStrangers else { return .later }
    places.append(Place(device: device))
    return .now
  }

  mutating func end(for device: DeviceID, as how: Ending, at now: ContinuousClock.Instant) {
    guard let index = places.firstIndex(where: { $0.device == device && $0.end == nil }) else { return }
    if how == .accepted { places.remove(at: index) } else { places[index].end = (how, now) }
  }
}
