import FerryTestSupport
import Nearby
import Testing

@testable import FerryKit

struct RetryPolicyTests {
  let start = ContinuousClock.now
  let passing: [FailureKind] = [
    .absent(grace: nil), .absent(grace: .zero), .interrupted, .noRoom, .unwritable,
  ]

  /// Moves the clock through one setback after another, and returns how long it took to give up.
  private func timeToGiveUp(_ policy: inout RetryPolicy, on setback: FailureKind) -> Duration? {
    var now = start
    for _ in 0..<1000 {
      guard let pause = policy.backoff(after: setback, at: now) else { return now - start }
      now += pause
    }
    return nil
  }

  @Test func retriesStartQuicklyAndNeverWaitLongerThanFifteenSeconds() {
    var policy = RetryPolicy()
    let pauses = (0..<40).map { _ in policy.nextBackoff() }
    #expect(pauses.prefix(4).reduce(.zero, +) < .seconds(1))
    #expect(pauses.max() == .seconds(15))
  }

  @Test(arguments: [
    (FailureKind.absent(grace: nil), Duration?.some(.seconds(30))),
    (.absent(grace: .seconds(5)), .seconds(5)),
    (.absent(grace: .zero), .zero), (.refused, .zero), (.failed, .zero), (.interrupted, nil), (.noRoom, nil),
  ])
  func aUserWaitsExactlyAsLongAsTheSetbackDeserves(setback: FailureKind, time: Duration?) {
    var policy = RetryPolicy(patience: .seconds(30), at: start)
    #expect(timeToGiveUp(&policy, on: setback) == time)
  }

  @Test func anImpostorDoesNotCutTheWaitForADeviceThatWasJustHere() throws {
    var policy = RetryPolicy(patience: .seconds(30), at: start)
    _ = policy.backoff(after: .interrupted, at: start)
    #expect(try #require(timeToGiveUp(&policy, on: .absent(grace: .zero))) >= .seconds(30))
  }

  @Test func theOutboxWaitsForEverForADevice() {
    var policy = RetryPolicy()
    #expect(timeToGiveUp(&policy, on: .absent(grace: .zero)) == nil)
  }

  @Test func aUserGetsFiveAttemptsAtAnUnwritableInboxAndThreeRescans() {
    for (setback, retries) in [(FailureKind.unwritable, 4), (.sourceChanged, 3)] {
      var policy = RetryPolicy(patience: .seconds(30), at: start)
      #expect((0..<9).count { _ in policy.backoff(after: setback, at: start) != nil } == retries)
    }
  }

  @Test(arguments: 1...20 as ClosedRange<UInt64>)
  func pausesAreBoundedAndShrinkOnlyAfterProgress(seed: UInt64) {
    var random = SeededGenerator(seed: seed)
    var policy = RetryPolicy()
    var now = start
    var bytes = Int64(0)
    var last = Duration.zero
    for _ in 0..<300 {
      let gain = Int64.random(in: -5...1, using: &random)
      policy.noteProgress(to: bytes + gain)
      bytes += max(gain, 0)
      let setback = passing.randomElement(using: &random)!
      guard let pause = policy.backoff(after: setback, at: now) else {
        #expect([.noRoom, .unwritable].contains(setback) && gain <= 0)
        policy = RetryPolicy()
        bytes = 0
        last = .zero
        continue
      }
      #expect(gain > 0 ? pause == .milliseconds(100) : pause >= last && pause <= .seconds(15))
      now = now + pause
      last = pause
    }
  }

  @Test func aReleasedReceiversWordsForLaterAreNoRefusal() {
    for reason in ["not taking transfers just now", "too many offers are waiting for an answer there"] {
      #expect(FailureKind(Postponement.translating(NearbyError(.declined, "bob: \(reason)"))).isTransient)
    }
    #expect(
      FailureKind(Postponement.translating(NearbyError(.declined, "bob: its user said no"))) == .refused)
  }
}
