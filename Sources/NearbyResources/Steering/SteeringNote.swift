import NearbyWire

/// What one side's user wishes for an item, or the answer to that. It travels on a `SteeringChannel`.
package struct SteeringNote: Hashable, Sendable {
  /// The raw values go on the wire.
  package enum Kind: UInt8, Sendable, CaseIterable {
    case go, pause, cancel
    case heard
    /// Answers a `cancel` of an item that has arrived.
    case tooLate
  }

  package let kind: Kind
  /// Nil for all that the sender sends.
  package let item: ResourceID?
  /// The item's fingerprint, or 0 for any.
  package let version: UInt128

  package init(_ kind: Kind, item: ResourceID?, version: UInt128 = 0) {
    self.kind = kind
    self.item = item
    self.version = version
  }

  /// Nil for a kind that a later version has added.
  init?(_ entry: SteeringEntry) {
    guard let kind = Kind(rawValue: entry.kind) else { return nil }
    self.init(kind, item: entry.item.map(ResourceID.init(value:)), version: entry.version)
  }

  var entry: SteeringEntry { SteeringEntry(kind: kind.rawValue, item: item?.value, version: version) }
}
