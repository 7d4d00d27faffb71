import FerryHome
import Nearby
import NearbyPlatform

/// A Ferry's reply to a probe connection, which states whether that Ferry trusts the caller and would accept
/// its transfers. `InvitationRouter` sends it, and `ferry doctor` reads it.
package struct ProbeAnswer: Equatable, Sendable {
  package let trustsUs: Bool
  /// The answering device's `accept` setting, or nil if that device is hidden from the caller.
  package let acceptance: Settings.Acceptance?
  /// Whether the answering device takes transfers. It is false when only `ferry pair` runs there.
  package let isReceiving: Bool

  /// The answer as it is sent: keywords separated by spaces.
  var words: String {
    [
      trustsUs ? "known" : "stranger", acceptance.map { "accept=\($0.rawValue)" },
      isReceiving ? "receiving" : "pairing",
    ]
    .compactMap { $0 }.joined(separator: " ")
  }
}

extension ProbeAnswer {
  /// Parses an answer, ignoring unknown keywords. Returns nil if `line` has no words.
  init?(words line: String) {
    let words: [Substring] = line.split(separator: " ")
    guard !words.isEmpty else { return nil }
    self.init(
      trustsUs: words.contains("known"),
      acceptance: Settings.Acceptance.allCases.first { words.contains("accept=\($0.rawValue)") },
      isReceiving: words.contains("receiving"))
  }

  /// Reads the answer from a connection that was made with `Purpose.probe`. Returns nil if the device is not
  /// a Ferry, because only a Ferry answers probes.
  package init?(from connection: any DeviceConnection) async throws {
    guard let connection = connection as? NativeConnection else { return nil }
    let received = Watched<ProbeAnswer?>(nil)
    try await within(KitLimits.dialTime) {
      await connection.receiveMessages { line in
        received.set(ProbeAnswer(words: line))
        return false
      }
    }
    guard let answer = received.value else {
      throw NearbyError(.timedOut, "\(connection.device.name) connected but gave no answer")
    }
    self = answer
  }
}
