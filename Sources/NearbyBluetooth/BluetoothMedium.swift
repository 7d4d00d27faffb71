import Nearby
import NearbyPlatform
import NearbyPlatformBus

/// The `Medium` for Bluetooth LE, which `Node.Configuration.usesBluetooth` adds to a node.
///
/// While the node listens, the medium takes L2CAP connections, and has BlueZ broadcast the record that the node
/// advertises. It follows the adapter as that is turned on and off, and reports nothing when there is none.
final class BluetoothMedium: Medium {
  typealias Adopt = @Sendable (Descriptor, String) -> Void

  let name: String = Address.bluetooth
  /// What the node advertises, or nil while it is hidden.
  private let record = Watched<ServiceRecord?>(nil)
  private let scanner = BluetoothScanner()
  private let privacy: BluetoothPrivacy?

  init(privacy: BluetoothPrivacy? = nil) { self.privacy = privacy }

  private var calls: BluetoothCalls? { privacy.map { BluetoothCalls(privacy: $0, scanner: scanner) } }

  func makeDiscovery() -> (any Discovery)? {
    BluetoothDiscovery(advertising: record, scanner: scanner, privacy: privacy)
  }

  func connect(to place: String) async throws -> Descriptor {
    if let calls, let key = privacy?.keys().first(where: { BluetoothPrivacy.place(of: $0.peer) == place }) {
      return try await calls.call(key, from: .find()).makeStream()
    }
    guard let place = BluetoothPlace(place) else {
      throw NearbyError(
        .invalidArgument,
        "write it as bluetooth=ADDRESS/public/PSM, or bluetooth=paired/ID for a paired device")
    }
    return try await BluetoothChannel.open(for: .stream, to: place, from: .find()).makeStream()
  }

  func listen(adopt: @escaping Adopt) async {
    await BluetoothAdapter.whileAvailable { [self] adapter, bus in
      let (listener, psm): (L2CAPSocket, UInt8) = try L2CAPSocket.listening(on: adapter.address)
      try await race(
        { try await self.accept(from: listener, on: adapter, adopt: adopt) },
        { try await self.broadcast(psm: psm, through: BluetoothBroadcaster(adapter: adapter, bus: bus)) })
    }
  }

  private func accept(from listener: L2CAPSocket, on adapter: BluetoothAdapter, adopt: @escaping Adopt)
    async throws
  {
    let greetings = TaskQueue(width: BluetoothLimits.greetings, depth: BluetoothLimits.greetings)
    try await greetings.stopping {
      while true {
        let socket: L2CAPSocket = try await listener.accept()
        greetings.add {
          _ = try? await within(BluetoothLimits.greetingTime) {
            try await self.answer(socket, on: adapter, adopt: adopt)
          }
        }
      }
    }
  }

  private func answer(_ socket: L2CAPSocket, on adapter: BluetoothAdapter, adopt: Adopt) async throws {
    let (channel, kind): (BluetoothChannel, BluetoothChannel.Kind) = try await BluetoothChannel.accept(
      socket, on: adapter)
    switch kind {
    case .stream: adopt(try channel.makeStream(), "")
    case .describe:
      try await channel.send(description: BluetoothAdvertisement.description(of: record.value?.text ?? []))
    case .accepted, .data, .end, .credit: break
    }
  }

  /// Advertises the current record. For a tag, which must not let anyone follow the node, it waits for calls.
  private func broadcast(psm: UInt8, through broadcaster: BluetoothBroadcaster) async throws {
    while true {
      let current: ServiceRecord = try await record.first { $0 }
      try await race(
        { try await self.record.wait { $0 != current } },
        {
          if PairTag(text: current.text) == nil {
            try await broadcaster.send(
              [BluetoothAdvertisement(of: current, psm: psm).bytes], isConnectable: true)
          } else {
            try await self.calls?.answerCalls(psm: psm, through: broadcaster)
            try await untilCancelled()
          }
        })
    }
  }
}
