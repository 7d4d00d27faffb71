/// Checks PINs, and stops listening to those who keep guessing.
struct PINLock {
  private let pin: Secret
  /// The recent wrong guesses, oldest first.
  private var misses: [(host: String, time: ContinuousClock.Instant)] = []

  init(pin: String) { self.pin = Secret(pin) }

  /// A missing PIN is no guess: senders try without one to learn that it is needed.
  mutating func check(_ guess: String?, from host: String, at now: ContinuousClock.Instant) throws {
    misses.removeAll { now - $0.time >= GatewayLimits.lockOut }
    guard misses.count < GatewayLimits.wrongPINsInAll,
      misses.count(where: { $0.host == host }) < GatewayLimits.wrongPINs
    else { throw Refusal(429, "Too many wrong PINs. Try again later.") }
    guard let guess else { throw Refusal(401, "A PIN is required.") }
    guard pin.matches(guess) else {
      misses.append((host, now))
      throw Refusal(401, "The PIN is wrong.")
    }
    misses.removeAll { $0.host == host }
  }
}
