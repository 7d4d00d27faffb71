import FerryHome
import Nearby
import NearbyPlatform

/// What another Ferry says when asked how it regards this one.
package struct ProbeAnswer: Equatable, Sendable {
  package let trustsUs: Bool
  /// Nil from a device that is not visible to us.
  package let acceptance: Settings.Acceptance?
  /// False when only `ferry pair` runs there.
  package let isReceiving: Bool

  /// The answer on the wire.
  var words: String {
    [
      trustsUs ? "known" : "stranger", acceptance.map { "accept=\($0.rawValue)" },
      isReceiving ? "receiving" : "pairing",
    ]
    .compactMap { $0 }.joined(separator: " ")
  }
}

extension ProbeAnswer {
  /// Words that it does not know are ignored. Nil if there are none at all.
  init?(words line: String) {
    let words: [Substring] = line.split(separator: " ")
    guard !words.isEmpty else { return nil }
    self.init(
      trustsUs: words.contains("known"),
      acceptance: Settings.Acceptance.allCases.first { words.contains("accept=\($0.rawValue)") },
      isReceiving: words.contains("receiving"))
  }

  /// Reads the answer on a connection that was made for a probe. Nil for another app, which cannot be asked.
  package init?(from connection: any DeviceConnection) async throws {
    guard let connection = connection as? NativeConnection else { return nil }
    let heard = Watched<ProbeAnswer?>(nil)
    try await within(KitLimits.dialTime) {
      await connection.listen { line in
        heard.set(ProbeAnswer(words: line))
        return false
      }
    }
    guard let answer = heard.value else {
      throw NearbyError(.timedOut, "\(connection.device.name) connected but gave no answer")
    }
    self = answer
  }
}
