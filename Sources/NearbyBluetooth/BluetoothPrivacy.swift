import Nearby

/// What a `BluetoothMedium` needs in order to keep the adapter's fixed address to itself. That address shows in
/// every connectable advertisement and in every connection.
package struct BluetoothPrivacy: Sendable {
  let signals: BluetoothSignals
  let keys: @Sendable () -> [PairTag.Key]
  let waitUntilLooking: @Sendable () async throws -> Void

  /// `keys` returns the keys of the paired devices. `waitUntilLooking` returns once the node may connect to
  /// unknown nodes to ask who they are.
  package init(
    for configuration: Node.Configuration, keys: @escaping @Sendable () -> [PairTag.Key],
    waitUntilLooking: @escaping @Sendable () async throws -> Void
  ) {
    signals = BluetoothSignals(id: configuration.identity.id, type: configuration.service.description)
    self.keys = keys
    self.waitUntilLooking = waitUntilLooking
  }

  /// Returns the place of a paired node that must be called first, which is written as `paired/ID`.
  static func place(of peer: Peer) -> String { "\(placePrefix)\(peer.id)" }

  static let placePrefix: String = "paired/"
}
