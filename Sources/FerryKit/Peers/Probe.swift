import FerryHome
import Nearby
import NearbyPlatform

/// What another Ferry says when asked how it regards this one.
package struct ProbeAnswer: Sendable {
  /// As this device knows it.
  package let device: Device
  package let address: String?
  package let trustsUs: Bool
  package let acceptance: Settings.Acceptance
  /// False when only `ferry pair` runs there.
  package let isReceiving: Bool

  /// The answer on the wire is a few words; a reader ignores those it does not know.
  static func words(trusting: Bool, acceptance: Settings.Acceptance, isReceiving: Bool) -> String {
    "\(trusting ? "known" : "stranger") accept=\(acceptance.rawValue) \(isReceiving ? "receiving" : "pairing")"
  }

  /// Reads the answer and closes the call.
  fileprivate init(from call: Call, store: Store) async throws {
    defer { call.close() }
    address = call.address
    let heard: Watched<[Substring]> = Watched([])
    try await within(KitLimits.dialTime) {
      await call.listen { line in
        heard.set(line.split(separator: " "))
        return false
      }
    }
    let words: [Substring] = heard.value
    device = store.device(call.peer)
    guard !words.isEmpty else { throw NearbyError(.timedOut, "\(device.label) connected but gave no answer") }
    trustsUs = words.contains("known")
    acceptance = Settings.Acceptance.allCases.first { words.contains("accept=\($0.rawValue)") } ?? .ask
    isReceiving = words.contains("receiving")
  }
}

extension Service {
  /// Finds a device as `send` would, and asks it.
  package func probe(_ query: PeerQuery, timeout: Duration) async throws -> ProbeAnswer {
    let destination: Destination = try await Resolver(parts).resolve(query, timeout: timeout)
    return try await ProbeAnswer(
      from: try await parts.call(destination, for: .probe, timeout: timeout), store: home.store)
  }

  /// One attempt, whose `NearbyError` is passed on.
  package func probe(addresses: [Address], expecting id: PeerID?, timeout: Duration) async throws
    -> ProbeAnswer
  {
    let call: Call = try await Call(
      dialling: addresses, expecting: id, for: .probe, from: node, timeout: timeout)
    return try await ProbeAnswer(from: call, store: home.store)
  }
}

extension Service.Parts {
  /// Dials another Ferry for something other than a transfer.
  func call(_ destination: Destination, for purpose: Purpose, timeout: Duration) async throws -> Call {
    guard destination.device.id.kind == .native else {
      throw FerryError(
        .usage,
        "\(destination.label) is not a Ferry. To trust it, run `ferry trust \(destination.device.id) --as NAME`."
      )
    }
    let dialer: Dialer = Dialer(destination, for: purpose, in: self)
    // Kept outside the race, so that a call which connects just as time runs out is still closed.
    let connected: Watched<Dialer.Line?> = Watched(nil)
    do {
      try await dialer.bounded(by: timeout) {
        connected.set(try await dialer.connect(retryingWithin: KitLimits.longestAttendedRetry))
      }
    } catch {
      connected.value?.close()
      throw error
    }
    guard case .native(let call) = connected.value else { throw CancellationError() }
    return call
  }
}
