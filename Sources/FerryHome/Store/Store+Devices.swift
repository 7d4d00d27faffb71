import NearbyPlatform
import NearbyPlatformStorage

extension Store {
  /// Trusts the key `id` under a name that the user chose. If `address` is nil, the device keeps its stored
  /// address. Throws if the name is invalid or taken.
  @discardableResult
  package func trust(_ id: DeviceID, as name: String, address: String? = nil) async throws -> Device {
    try DeviceName.check(name)
    return try await editDevices { connection, devices in
      if let other = devices.first(where: { $0.isTrusted && $0.id != id && $0.isNamed(name) }) {
        throw FerryError(
          .usage,
          "the name \"\(other.name)\" belongs to another trusted device (\(other.id.short)). "
            + "Choose another name, add --replace, or run `ferry forget \(other.id.short)` first.")
      }
      if let group = devices.group(named: name) {
        throw FerryError(.usage, "the name \"\(group.name)\" belongs to a group. Choose another name.")
      }
      let address: String? = address ?? devices.first { $0.id == id }?.address
      return try Self.save(Device(id: id, name: name, standing: .trusted, address: address), in: connection)
    }
  }

  /// Trusts a device after pairing. A device that is already trusted keeps its name. A new device gets an
  /// unused name close to the name that it claims.
  package func trust(paired device: Device) async throws -> Device {
    try await editDevices { connection, devices in
      let trusted: [Device] = devices.filter(\.isTrusted)
      if let known = trusted.first(where: { $0.id == device.id }) { return known }
      let name: String = DeviceName.free(near: device.name, among: trusted)
      return try Self.save(Device(id: device.id, name: name, standing: .trusted), in: connection)
    }
  }

  /// Blocks `device`, and clears its rules, groups and former keys.
  @discardableResult
  package func block(_ device: Device) async throws -> Device {
    try await editDevices { connection, devices in
      if let known = devices.first(where: { $0.id == device.id }) {
        try Self.amend(known, in: connection) {
          $0.rules = DeviceRules()
          $0.groups = []
          $0.formerKeys = []
        }
      }
      return try Self.save(Device(id: device.id, name: device.name, standing: .blocked), in: connection)
    }
  }

  package func forget(_ id: DeviceID) async throws {
    try await editDevices { connection, _ in try Self.delete(id, in: connection) }
  }

  /// Records an address at which a trusted device was reached. The address is only a hint, so a failure to
  /// store it is ignored.
  package func remember(_ address: String, of id: DeviceID) async {
    guard trusted.contains(where: { $0.id == id && !$0.addresses.contains(address) }) else { return }
    try? await editDevices(durable: false) { connection, devices in
      let earlier: [String] = devices.first { $0.id == id }?.rememberedAddresses ?? []
      let kept: String = ([address] + earlier.filter { $0 != address })
        .prefix(HomeLimits.rememberedAddresses).joined(separator: " ")
      try connection.execute(
        "UPDATE devices SET remembered = ? WHERE kind = ? AND id = ?", kept, id.kind.rawValue, id.text)
    }
  }

  static func delete(_ id: DeviceID, in connection: Database.Connection) throws {
    try connection.execute("DELETE FROM devices WHERE kind = ? AND id = ?", id.kind.rawValue, id.text)
  }

  /// Inserts or updates the name, standing and address of `device`, and returns it. Throws if the device has
  /// no key.
  static func save(_ device: Device, in connection: Database.Connection) throws -> Device {
    guard device.id.abilities.hasKey else {
      throw FerryError(
        .usage,
        "\(device.id) has no key, so it can be neither trusted nor blocked. `ferry page off` ends every visit."
      )
    }
    try connection.execute(
      """
      INSERT INTO devices (kind, id, name, standing, address) VALUES (?, ?, ?, ?, ?)
      ON CONFLICT (kind, id) DO UPDATE
      SET name = excluded.name, standing = excluded.standing, address = excluded.address
      """, device.id.kind.rawValue, device.id.text, device.name, device.standing.rawValue, device.address)
    return device
  }
}
