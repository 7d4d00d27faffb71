/// Checks the PIN of each incoming LocalSend offer, and limits guessing. `UploadEndpoints` calls it under a
/// lock. After too many wrong PINs, even the right PIN is refused until the wrong ones have expired.
struct PINLock {
  private let pin: Secret
  /// The wrong PINs of the last `GatewayLimits.lockOut`, the oldest first.
  private var wrongGuesses: [(host: String, time: ContinuousClock.Instant)] = []

  init(pin: String) { self.pin = Secret(pin) }

  /// Throws a `Refusal` unless `guess` is the PIN and `host` is not locked out. A missing PIN does not count
  /// as wrong, because senders first try without one to learn whether it is needed.
  mutating func check(_ guess: String?, from host: String, at now: ContinuousClock.Instant) throws {
    wrongGuesses.removeAll { now - $0.time >= GatewayLimits.lockOut }
    guard wrongGuesses.count < GatewayLimits.wrongPINsInAll,
      wrongGuesses.count(where: { $0.host == host }) < GatewayLimits.wrongPINs
    else { throw Refusal(429, "Too many wrong PINs. Try again later.") }
    guard let guess else { throw Refusal(401, "A PIN is required.") }
    guard pin.matches(guess) else {
      wrongGuesses.append((host, now))
      throw Refusal(401, "The PIN is wrong.")
    }
    wrongGuesses.removeAll { $0.host == host }
  }
}
