import NearbyPlatform
import NearbyPlatformStorage

/// The methods that manage trusted devices' rules, groups and replaced keys.
extension Store {
  /// Returns the trusted devices that `words` name, directly or through groups, without duplicates. Throws if
  /// a word names no trusted device.
  package func trusted(named words: some Sequence<String>) throws(FerryError) -> [Device] {
    var found: [Device] = []
    for word in words {
      let named: [Device]
      if let group = devices.group(named: trimmed(word)) {
        named = try group.someMembers
      } else if let device = try trusted.one(matching: trimmed(word)) {
        named = [device]
      } else {
        // The word names no trusted device. These calls throw the error for an unknown or a blocked device.
        named = [try devices.trusted(try find(word).id)]
      }
      found += named.filter { !found.contains($0) }
    }
    return found
  }

  package func group(named name: String) throws(FerryError) -> DeviceGroup {
    if let group = devices.group(named: name) { return group }
    let guess: String =
      closestMatch(to: name, among: devices.groups.map(\.name)).map { " Did you mean \"\($0)\"?" } ?? ""
    throw FerryError(
      .unreachable, "no group is called \"\(printable(name))\".\(guess) `ferry group` lists them.")
  }

  /// Applies `change` to the rules of each trusted device in `ids`, and returns the updated devices.
  package func changeRules(of ids: [DeviceID], _ change: @Sendable (inout DeviceRules) -> Void) async throws
    -> [Device]
  {
    try await editDevices { connection, devices in
      try ids.map { try Self.amend(try devices.trusted($0), in: connection) { change(&$0.rules) } }
    }
  }

  /// Makes `members` the only members of the group `name`. An empty list removes the group.
  package func setGroup(_ name: String, to members: [DeviceID]) async throws {
    try DeviceName.check(name, of: "group")
    try await editDevices { connection, devices in
      if let device = devices.first(where: { $0.isTrusted && ($0.isNamed(name) || $0.id.starts(with: name)) })
      {
        throw FerryError(.usage, "\"\(name)\" already means the device \(device.name). Choose another name.")
      }
      for id in members { _ = try devices.trusted(id) }
      for device in devices {
        try Self.amend(device, in: connection) { device in
          device.groups.removeAll { $0.lowercased() == name.lowercased() }
          if members.contains(device.id) { device.groups.append(name) }
        }
      }
    }
  }

  /// Forgets the trusted key `old` and trusts `id` in its place. The new key inherits the name, rules, groups
  /// and pause of the old key.
  package func replace(_ old: DeviceID, with id: DeviceID, address: String? = nil) async throws -> Device {
    try await editDevices { connection, devices in
      let former: Device = try devices.trusted(old)
      guard old.kind == id.kind else {
        throw FerryError(.usage, "a Ferry and a LocalSend app cannot replace one another.")
      }
      let address: String? = address ?? devices.first { $0.id == id }?.address ?? former.address
      try Self.delete(old, in: connection)
      try connection.execute("UPDATE OR REPLACE pauses SET device = replace(device, ?, ?)", old.text, id.text)
      let device: Device = try Self.save(
        Device(id: id, name: former.name, standing: .trusted, address: address), in: connection)
      return try Self.amend(device, in: connection) {
        $0.rules = former.rules
        $0.groups = former.groups
        $0.formerKeys = Array(([old] + former.formerKeys).filter { $0 != id }.prefix(HomeLimits.formerKeys))
      }
    }
  }

  /// Applies `change` to a copy of the device `old`, stores the copy's rules, groups and former keys, and
  /// returns the copy.
  @discardableResult
  static func amend(_ old: Device, in connection: Database.Connection, _ change: (inout Device) -> Void)
    throws
    -> Device
  {
    var device: Device = old
    change(&device)
    guard device != old else { return old }
    try connection.execute(
      """
      UPDATE devices SET inbox = ?, asks = ?, max_size = ?, allows_update = ?, group_names = ?, former_keys = ?,
      is_anywhere = ? WHERE kind = ? AND id = ?
      """, device.rules.inbox?.bytes, device.rules.asks, device.rules.maxSize, device.rules.allowsUpdate,
      device.groups.joined(separator: "/"), device.formerKeys.map(\.text).joined(separator: " "),
      device.rules.isAnywhere, device.id.kind.rawValue, device.id.text)
    return device
  }
}

extension Device {
  /// Creates a device, with its rules, groups and former keys, from a whole row of the `devices` table.
  init?(stored row: Database.Row) {
    self.init(row)
    rules.inbox = row.blob(6).map(LocalPath.init(bytes:))
    rules.asks = row.integer(7) == 1
    rules.maxSize = row.integer(8)
    rules.allowsUpdate = row.integer(9) == 1
    rules.isAnywhere = row.integer(12) == 1
    groups = (row.text(10) ?? "").utf8.split(separator: UInt8(ascii: "/")).map { String(Substring($0)) }
    formerKeys = (row.text(11) ?? "").split(separator: " ").map { [id] in
      DeviceID(kind: id.kind, text: String($0))
    }
  }
}

extension [Device] {
  /// Returns the device with this ID, or throws if it is not trusted.
  fileprivate func trusted(_ id: DeviceID) throws(FerryError) -> Device {
    let device: Device = first { $0.id == id } ?? Device(id: id, name: id.short)
    guard device.isTrusted else {
      throw FerryError(.usage, "\(device.label) is not trusted. Run `ferry pair` or `ferry trust` first.")
    }
    return device
  }
}
