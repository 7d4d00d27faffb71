import FerryHome
import FerryHotspot
import Nearby
import NearbyBluetooth
import NearbyPlatform
import NearbyResources

/// Moves one `Courier` from Bluetooth to something faster when an offer is too large for Bluetooth.
///
/// It looks for a shared network first, and then proposes a hotspot. Once it has a faster connection, it closes
/// the Bluetooth one, and the courier's next dial gets the faster one. The items resume as after any lost
/// connection. On a network, it does nothing.
final class BluetoothRoute: Sendable {
  private let service: Service
  private let isAttended: Bool
  /// The faster connection, until the courier takes it.
  private let waiting = Watched<(any DeviceConnection)?>(nil)
  private let timing = Locked(HotspotTiming())
  /// The lock under which offers take turns, so that those which run together share one search.
  private let turns = TaskLock()
  private static let moved = NearbyError(.interrupted, "moving from Bluetooth to Wi-Fi")

  init(in service: Service, isAttended: Bool) {
    self.service = service
    self.isAttended = isAttended
  }

  /// Returns the faster connection if one is waiting. The caller must close it.
  func takeConnection() -> (any DeviceConnection)? { waiting.update { $0.take() } }

  /// Returns the items to send on `connection`, and reports to `attempt` why each of the others is not sent.
  func admit(
    _ items: [Resource], of attempt: Attempt, on connection: any DeviceConnection, to destination: Destination
  )
    async -> [Resource]
  {
    guard let native = connection as? NativeConnection,
      native.session.medium(to: native.peer) == Address.bluetooth
    else { return items }
    // A stream's size is unknown, so it is worth a hotspot only if that takes no question here.
    let streamSize: Int64 = service.wifiConsent.setting == .auto ? .max : 0
    var fitting = Set(
      HotspotTiming.fittingBluetooth(items.map { ($0.totalBytes ?? streamSize, $0.entries.count) }))
    guard fitting.count < items.count else { return items }
    let firstLarge: ResourceID? = items.indices.first { !fitting.contains($0) }.map { items[$0].id }
    do {
      try await attempt.unlessAllWithdrawn { [self] in
        try await turns.holding {
          guard waiting.value == nil else { return }
          try await findFasterWay(to: destination) { attempt.wait(.note($0), for: firstLarge) }
        }
      }
      connection.close()
      attempt.reportResults(items.map { ($0.id, .stopped(Self.moved)) })
      return []
    } catch {
      let reason: any Error = explanation(of: error, about: connection.device)
      if !isAttended, let reason = reason as? NearbyError, reason.code == .unreachable {
        attempt.wait(.failure(reason), for: firstLarge)
      }
      fitting.formUnion(items.indices.filter { items[$0].totalBytes == nil })
      attempt.reportResults(
        items.indices.filter { !fitting.contains($0) }.map { (items[$0].id, .stopped(reason)) })
      return items.indices.filter(fitting.contains).map { items[$0] }
    }
  }

  /// Words a failure. Items in the background wait and are tried again, and a `ferry send` ends.
  private func explanation(of error: any Error, about device: Device) -> any Error {
    guard let failure = error as? HotspotAgreement.Failure else { return error }
    let label: String = service.home.store.device(device.id, calling: device.name).label
    let message: String =
      "too large for Bluetooth, and there is no hotspot: \(failure.isRemote ? "on \(label), " : "")\(failure.cause)"
    return isAttended ? FerryError(.unreachable, message) : NearbyError(.unreachable, message)
  }

  private func findFasterWay(to destination: Destination, showing show: @escaping @Sendable (String) -> Void)
    async throws
  {
    if let connection = try await within(
      HotspotLimits.networkTime, { try await self.dialNetworks(destination) })
    {
      return hand(over: connection)
    }
    guard destination.device.isTrusted else {
      throw HotspotAgreement.Failure(cause: "the devices are not paired")
    }
    if let obstacle = timing.withLock({ $0.obstacle(at: .now) }) { throw obstacle }
    do {
      let conversation = HotspotConversation(
        on: try await propose(to: destination), as: .sender, parts: service.hotspotParts)
      let connection: any DeviceConnection = try await alongside {
        // A refusal comes sooner. Items that are retried then keep showing its cause.
        try await Task.sleep(for: HotspotLimits.refusalTime)
        for await text in conversation.undecided.changes(of: { Self.text(awaiting: $0, with: destination) }) {
          show(text)
        }
      } do: {
        try await connect(to: destination, byHotspotOf: conversation)
      }
      hand(over: connection)
    } catch let failure as HotspotAgreement.Failure {
      timing.withLock { $0.note(failure, at: .now) }
      throw failure
    }
  }

  /// Leaves `connection` for the courier, and closes it if the courier no longer needs one.
  private func hand(over connection: any DeviceConnection) {
    waiting.set(connection)
    let isAdded: Bool = service.tasks.add { [self] in
      let taken: Void? = try? await within(HotspotLimits.unusedTime) {
        try await self.waiting.wait { $0 == nil }
      }
      if taken == nil { takeConnection()?.close() }
    }
    if !isAdded { takeConnection()?.close() }
  }

  /// Dials the device's addresses on IP networks, and again whenever they change, until one answers.
  private func dialNetworks(_ destination: Destination) async throws -> any DeviceConnection {
    let directory: PeerDirectory = service.directory
    directory.startFinding(destination)
    while true {
      let known: PeerDirectory.Reachability = directory.reachability(of: destination)
      let connection: (any DeviceConnection)? = try await race(
        {
          let addresses: [String] = known.addresses.filter { !Address.isBluetooth($0) }
          if let connection = try? await self.connect(to: addresses, of: destination) { return connection }
          try await untilCancelled()
        },
        {
          try await directory.wait { directory.reachability(of: destination).addresses != known.addresses }
          return nil
        })
      if let connection { return connection }
    }
  }

  private func connect(to addresses: [String], of destination: Destination) async throws
    -> any DeviceConnection
  {
    try await service.directory.transport(for: .native).connect(
      to: addresses, expecting: destination.device.id, for: .transfer)
  }

  // MARK: Hotspots

  /// Returns a connection over a new hotspot, which ends when that connection is closed.
  private func connect(to destination: Destination, byHotspotOf conversation: HotspotConversation)
    async throws -> any DeviceConnection
  {
    let isConnected = Locked(false)
    let isReleased = Watched(false)
    let ending = Watched<HotspotAgreement.Failure?>(nil)
    service.tasks.add { [timing] in
      let failure: HotspotAgreement.Failure? = try? await race(
        { await conversation.run() },
        {
          try await isReleased.wait { $0 }
          throw CancellationError()
        })
      if isConnected.withLock({ $0 }) {
        timing.withLock { timing in
          if let failure { timing.noteLoss(failure, at: .now) } else { timing.noteSuccess() }
        }
      }
      ending.set(failure)
    }
    do {
      let connection: any DeviceConnection = try await interruptible { [self] in
        try await dial(try await conversation.address.first { $0 }, overHotspotTo: destination)
      } by: {
        try await ending.first { $0 }
      }
      isConnected.withLock { $0 = true }
      return HotspotConnection(base: connection) { isReleased.set(true) }
    } catch {
      isReleased.set(true)
      throw error
    }
  }

  private static func text(awaiting side: HotspotAgreement.Side?, with destination: Destination) -> String {
    switch side {
    case .sender: "a hotspot needs consent on this device"
    case .receiver: "a hotspot needs consent on \(destination.label), as by `ferry hotspot allow` there"
    case nil: "setting up a hotspot"
    }
  }

  private func propose(to destination: Destination) async throws -> NativeConnection {
    do {
      return try await service.connections.connectToFerry(
        destination, for: .hotspot, patience: service.patience)
    } catch {
      try Task.checkCancellation()
      throw HotspotAgreement.Failure(cause: "\(error)")
    }
  }

  private func dial(_ address: String, overHotspotTo destination: Destination) async throws
    -> any DeviceConnection
  {
    do {
      return try await connect(to: [address], of: destination)
    } catch {
      try Task.checkCancellation()
      throw HotspotAgreement.Failure(cause: "\(error)", isCostly: true)
    }
  }
}

extension Service {
  var hotspotParts: HotspotConversation.Parts {
    HotspotConversation.Parts(home: home, node: node, consent: wifiConsent, report: events.report)
  }
}
