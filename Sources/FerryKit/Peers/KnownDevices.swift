import FerryHome
import Nearby
import NearbyPlatform

/// Implements `ferry trust`, `ferry block` and `ferry forget` for the device that an operand names. Every
/// change goes through `Home.changeDevices`, so the running commands have applied it when a method returns.
package struct KnownDevices: Sendable {
  let home: Home
  let resolver: Resolver

  /// Trusts the device `peer` under `name`. `peer` is a full ID, a trusted device to rename, or the alias or
  /// host of a LocalSend app.
  ///
  /// With `replacing`, the device takes the place of any trusted device that already has `name`.
  @discardableResult
  package func trust(_ peer: String, as name: String, address: String?, replacing: Bool = false) async throws
    -> Device
  {
    try DeviceName.check(name)
    let query = try PeerQuery(peer)
    if case .word = query.form, try home.store.trusted.one(matching: peer) == nil {
      throw FerryError(
        .usage,
        "\"\(query)\" is not a device ID. Run `ferry id` on that device and copy all of it, or use `ferry pair`."
      )
    }
    let target: Destination = try await resolver.resolve(query, timeout: KitLimits.lookUpTime)
    let id: DeviceID = target.device.id
    guard id.peerID != home.id else {
      throw FerryError(.usage, "that is this device's own ID. Run `ferry id` on the other device.")
    }
    let address: String? = try (address ?? target.address).map { try id.kind.address($0) }
    if replacing, let old = home.store.trusted.first(where: { $0.isNamed(name) && $0.id != id }) {
      return try await home.changeDevices { try await $0.replace(old.id, with: id, address: address) }
    }
    return try await home.changeDevices { try await $0.trust(id, as: name, address: address) }
  }

  /// Blocks the device `peer`, which may be a known device, a stranger with a transfer or a request to pair,
  /// or a nearby device.
  @discardableResult
  package func block(_ peer: String) async throws -> Device {
    let query = try PeerQuery(peer)
    var device: Device?
    if case .word = query.form {
      let status: StatusReport? = try? await ControlClient(home).status()
      let requesters: [Device] = (status?.transfers.map(\.peer) ?? []) + (status?.pairingRequests ?? [])
      let strangers = Set<Device>(
        requesters.filter { $0.standing == .stranger && $0.id.abilities.hasKey })
      device = try (home.store.devices + strangers).one(matching: peer)
    }
    let target: Device =
      if let device { device } else {
        try await resolver.resolve(query, timeout: KitLimits.lookUpTime).device
      }
    return try await home.changeDevices { try await $0.block(target) }
  }

  /// Makes a trusted or blocked device a stranger again. Returns the device as it was before.
  @discardableResult
  package func forget(_ peer: String) async throws -> Device {
    let device: Device
    switch try PeerQuery(peer).form {
    case .pinned(let id, _): device = try home.store.find(id.text)
    case .prefixed(_, let word): device = try home.store.find(word)
    case .word, .picked: device = try home.store.find(peer)
    }
    try await home.changeDevices { try await $0.forget(device.id) }
    return device
  }

}

extension Home {
  /// Runs `edit` on the known devices, and then updates the running commands, the outbox's device folders and
  /// the stored queue to match. Returns the result of `edit`.
  @discardableResult
  package func changeDevices<Result>(_ edit: (Store) async throws -> Result) async throws -> Result {
    try await StoredQueue.fixAddressees(in: self)
    let before: [Device] = store.devices
    let result: Result = try await edit(store)
    await ControlClient(self).announceChange()
    await DeviceFolders.follow(before, in: self)
    try await StoredQueue.cancelTransfersOfDevices(once: Set(before.filter(\.isTrusted).map(\.id)), in: self)
    return result
  }
}
