import NearbyPlatform

/// The rules that `ferry device` has set for one trusted device. The receiver applies them to that device's
/// offers.
package struct DeviceRules: Hashable, Sendable {
  /// The folder in which the device's transfers arrive, or nil for the usual inbox.
  package var inbox: LocalPath?
  /// Whether the device's offers wait for the user's answer, as a stranger's offers do.
  package var asks: Bool = false
  /// The most bytes that one transfer from the device may have, or nil for no limit.
  package var maxSize: Int64?
  /// Whether the device may replace an item in the inbox with a new version.
  package var allowsUpdate: Bool = false
  /// Whether this device and that one reach each other through the mailbox server when they are not nearby.
  package var isAnywhere: Bool = false

  package init() {}

  package var json: JSONObject {
    ["inbox": inbox, "ask": asks, "maxSize": maxSize, "allowUpdate": allowsUpdate, "anywhere": isAnywhere]
  }
}
