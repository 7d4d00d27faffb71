import FerryHome
import Nearby
import NearbyPlatform

/// Listing devices and editing the known ones.
extension Service {
  /// The nearby devices that are not blocked: now, and after each change.
  package func nearby() -> AsyncStream<[Sighting]> {
    let directory: PeerDirectory = parts.directory
    directory.browseEverything()
    parts.jobs.add { await self.callKnownAddresses() }
    let shown: Watched<[Sighting]?> = Watched(nil)
    return AsyncStream {
      var list: [Sighting] = []
      let change: Void? = try? await directory.wait {
        list = directory.sightings.filter { $0.device.standing != .blocked }
        return list != shown.value
      }
      shown.set(list)
      return change == nil ? nil : list
    }
  }

  /// The devices that were seen or answered within `time`, and then the other known ones.
  package func survey(for time: Duration) async -> [Sighting] {
    if time > .zero {
      parts.directory.browseEverything()
      try? await alongside(callKnownAddresses) { try await Task.sleep(for: time) }
    }
    let seen: [Sighting] = parts.directory.sightings
    let absent: [Device] = home.store.devices.filter { device in !seen.contains { $0.device.id == device.id }
    }
    return seen + absent.map { Sighting(device: $0, addresses: $0.addresses, isNearby: false) }
  }

  /// Trusts a key given in full, renames a trusted device, or trusts the LocalSend device now at an alias or host.
  @discardableResult
  package func trust(_ peer: String, as name: String, address: String?) async throws -> Device {
    try DeviceName.check(name)
    let query: PeerQuery = try PeerQuery(peer)
    if case .word = query.form, try home.store.trusted.one(matching: peer) == nil {
      throw FerryError(
        .usage,
        "\"\(query)\" is not a device ID. Run `ferry id` on that device and copy all of it, or use `ferry pair`."
      )
    }
    let target: Destination = try await Resolver(parts).resolve(query, timeout: KitLimits.lookUpTime)
    let id: DeviceID = target.device.id
    guard id.peerID != home.id else {
      throw FerryError(.usage, "that is this device's own ID. Run `ferry id` on the other device.")
    }
    let address: String? = try (address ?? target.address).map { try id.kind.address($0) }
    return try await announcing { try await home.store.trust(id, as: name, address: address) }
  }

  /// Blocks a known device, one whose offer is waiting, or one nearby.
  @discardableResult
  package func block(_ peer: String) async throws -> Device {
    let query: PeerQuery = try PeerQuery(peer)
    var device: Device?
    if case .word = query.form {
      let status: StatusReport? = try? await ControlClient(home).status()
      let callers: [Device] = (status?.transfers.map(\.peer) ?? []) + (status?.pairingRequests ?? [])
      let strangers: Set<Device> = Set(
        callers.filter { $0.standing == .stranger && $0.id.kind != .anonymous })
      device = try (home.store.devices + strangers).one(matching: peer)
    }
    let target: Device =
      if let device { device } else {
        try await Resolver(parts).resolve(query, timeout: KitLimits.lookUpTime).device
      }
    return try await announcing { try await home.store.block(target) }
  }

  /// Makes a trusted or blocked device a stranger again. Returns it as it was.
  @discardableResult
  package func forget(_ peer: String) async throws -> Device {
    let device: Device
    switch try PeerQuery(peer).form {
    case .pinned(let id, _): device = try home.store.find(id.text)
    case .localsend(let word): device = try home.store.find(word)
    case .word, .picked: device = try home.store.find(peer)
    }
    try await announcing { try await home.store.forget(device.id) }
    return device
  }

  private func announcing<Result>(_ edit: () async throws -> Result) async rethrows -> Result {
    let result: Result = try await edit()
    await ControlClient(home).announceDeviceChange()
    return result
  }

  /// Shows trusted devices that multicast does not reach, by dialling the addresses known for them.
  @Sendable private func callKnownAddresses() async {
    await withDiscardingTaskGroup { group in
      for device in home.store.trusted where !device.addresses.isEmpty {
        guard let key = device.id.peerID else { continue }
        group.addTask {
          let addresses: [Address] = device.addresses.compactMap { try? Address(ferry: $0) }
          guard let call = try? await Call(dialling: addresses, expecting: key, for: .probe, from: self.node)
          else { return }
          defer { call.close() }
          guard self.parts.directory.cue(for: device.id).addresses.isEmpty else { return }
          let claim: Device = Device(id: device.id, name: call.peer.name)
          self.parts.directory.record(
            Sighting(device: claim, addresses: call.address.map { [$0] } ?? device.addresses))
        }
      }
    }
  }
}
