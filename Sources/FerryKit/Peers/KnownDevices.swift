import FerryHome
import Nearby
import NearbyPlatform

/// Trusts, blocks and forgets the devices that a user names.
package struct KnownDevices: Sendable {
  let home: Home
  let resolver: Resolver

  /// Trusts a key given in full, renames a trusted device, or trusts the other app that is now at an alias or host.
  ///
  /// With `replacing`, it takes the place of the trusted device that has the name, if there is one.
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

  /// Blocks a known device, one whose offer is waiting, or one nearby.
  @discardableResult
  package func block(_ peer: String) async throws -> Device {
    let query = try PeerQuery(peer)
    var device: Device?
    if case .word = query.form {
      let status: StatusReport? = try? await ControlClient(home).status()
      let callers: [Device] = (status?.transfers.map(\.peer) ?? []) + (status?.pairingRequests ?? [])
      let strangers = Set<Device>(
        callers.filter { $0.standing == .stranger && $0.id.abilities.hasKey })
      device = try (home.store.devices + strangers).one(matching: peer)
    }
    let target: Device =
      if let device { device } else {
        try await resolver.resolve(query, timeout: KitLimits.lookUpTime).device
      }
    return try await home.changeDevices { try await $0.block(target) }
  }

  /// Makes a trusted or blocked device a stranger again. Returns it as it was.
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
  /// Changes the known devices, and returns once every running command has the change.
  @discardableResult
  package func changeDevices<Result>(_ edit: (Store) async throws -> Result) async throws -> Result {
    try await StoredQueue.fixAddressees(in: self)
    let before: [Device] = store.devices
    let result: Result = try await edit(store)
    await ControlClient(self).announceChange()
    await DeviceFolders.follow(before, in: self)
    try await StoredQueue.dismissDevices(once: Set(before.filter(\.isTrusted).map(\.id)), in: self)
    return result
  }
}
