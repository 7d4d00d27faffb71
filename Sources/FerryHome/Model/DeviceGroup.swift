/// A named set of trusted devices. The name works as a PEER operand and as the folder `Outbox/@NAME`. Groups
/// are not stored separately, but are computed from each device's `groups`.
package struct DeviceGroup: Equatable, Sendable {
  /// The name of the built-in group that holds every trusted device.
  package static let everyone: String = "all"

  package let name: String
  package let members: [Device]

  /// The group's members. Throws if there are none, so that a command does not report success after doing
  /// nothing.
  package var someMembers: [Device] {
    get throws(FerryError) {
      guard members.isEmpty else { return members }
      throw FerryError(.unreachable, "no device is trusted yet, so \"\(name)\" means none. Run `ferry pair`.")
    }
  }

  package var json: JSONObject { ["name": name, "members": members.map(\.json)] }
}

extension [Device] {
  /// The groups that the user has made, sorted by name. A group exists only while it has a member.
  package var groups: [DeviceGroup] {
    Set(flatMap(\.groups)).sorted { $0.lowercased() < $1.lowercased() }.compactMap(group(named:))
  }

  /// Returns the group with this name in any letter case, or nil if there is none. Only the group `all` can
  /// be empty.
  package func group(named typed: String) -> DeviceGroup? {
    let wanted: String = typed.lowercased()
    if wanted == DeviceGroup.everyone { return DeviceGroup(name: wanted, members: filter(\.isTrusted)) }
    return lazy.flatMap(\.groups).first { $0.lowercased() == wanted }.map { name in
      DeviceGroup(name: name, members: filter { $0.groups.contains(name) })
    }
  }

  /// Returns `peers` with each group's name replaced by the group's members.
  package func expandingGroups(in peers: [PeerQuery]) throws(FerryError) -> [PeerQuery] {
    var expanded: [PeerQuery] = []
    for peer in peers {
      guard case .word(let word) = peer.form, let group = group(named: word) else {
        expanded.append(peer)
        continue
      }
      expanded += try group.someMembers.map { PeerQuery(picked: Sighting(device: $0, addresses: [])) }
    }
    return expanded
  }
}
