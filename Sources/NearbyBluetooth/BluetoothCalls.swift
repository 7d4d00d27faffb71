import Nearby
import NearbyPlatform
import NearbyPlatformBus

/// Both sides of a call between paired nodes, which `BluetoothMedium` runs with `BluetoothSignals`.
///
/// A node is connectable only for a short time after a call. It then takes a new nonce, so a call that someone
/// recorded gets no second answer.
struct BluetoothCalls: Sendable {
  let privacy: BluetoothPrivacy
  let scanner: BluetoothScanner

  private var signals: BluetoothSignals { privacy.signals }

  /// Broadcasts signs and answers calls, until the task is cancelled.
  func answerCalls(psm: UInt8, through broadcaster: BluetoothBroadcaster) async throws {
    let keys: [PairTag.Key] = privacy.keys()
    try await alongside {
      try await scanner.keepScanning(inAHurry: false)
    } do: {
      while true {
        let nonce: BluetoothSignals.Nonce = BluetoothSignals.makeNonce()
        try await race(
          { try await broadcaster.send(try signals.signs(nonce, for: keys), isConnectable: false) },
          { try await answerCalls(for: nonce, from: keys, psm: psm, through: broadcaster) })
      }
    }
  }

  /// Calls the device of `key` until it answers, and opens a stream to it.
  func call(_ key: PairTag.Key, from adapter: BluetoothAdapter) async throws -> BluetoothChannel {
    try await alongside {
      try await scanner.keepScanning(inAHurry: true)
    } do: {
      // The call goes on while connecting, since the answer that was heard may have just ended.
      try await alongside {
        try await broadcastCalls(to: key, from: adapter)
      } do: {
        let place: BluetoothPlace = try await scanner.reading.first { reading in
          reading.heard.compactMap { heard in
            signals.psm(ofAnswer: heard.bytes, from: key).map {
              BluetoothPlace(address: heard.address, psm: $0)
            }
          }.first
        }
        return try await BluetoothChannel.open(for: .stream, to: place, from: adapter)
      }
    }
  }

  /// Waits for a call, and then answers all callers for `BluetoothLimits.answerTime`.
  private func answerCalls(
    for nonce: BluetoothSignals.Nonce, from keys: [PairTag.Key], psm: UInt8,
    through broadcaster: BluetoothBroadcaster
  ) async throws {
    let answers: @Sendable (BluetoothScanner.Reading) -> [[UInt8]] = { reading in
      keys.filter { key in reading.heard.contains { signals.isCall($0.bytes, for: nonce, from: key) } }
        .compactMap { try? signals.answer(nonce, psm: psm, to: $0) }
    }
    let first: [[UInt8]] = try await scanner.reading.first { answers($0).isEmpty ? nil : answers($0) }
    try await within(BluetoothLimits.answerTime) {
      try await broadcaster.send(following: scanner.reading, isConnectable: true) { first + answers($0) }
    }
  }

  /// Broadcasts a call for each sign of the device that is heard. A scan can hear an old sign beside a new one.
  private func broadcastCalls(to key: PairTag.Key, from adapter: BluetoothAdapter) async throws {
    let salt: BluetoothSignals.Nonce = BluetoothSignals.makeNonce()
    try await Bus.run { bus in
      let broadcaster = BluetoothBroadcaster(adapter: adapter, bus: bus)
      try await broadcaster.send(following: scanner.reading, isConnectable: false) { reading in
        reading.heard.compactMap { signals.nonce(ofSign: $0.bytes, from: key) }
          .compactMap { try? signals.call($0, salt: salt, to: key) }
      }
    }
  }
}
