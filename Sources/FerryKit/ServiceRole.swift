import FerryHome

/// One lasting job of a service: receiving, watching the outbox, a gateway.
///
/// Set-up that can fail belongs in the initializer, so that `ready` is reported only once it is true.
package protocol ServiceRole: Sendable {
  /// Takes over the stored records that it looks after. No other command steers them meanwhile.
  func restore() async throws
  /// Works until cancelled. Returning or throwing ends the whole service.
  func run() async throws
  /// Adds what this role serves to `ready` and to `ferry status`.
  func describe(in status: inout ServiceStatus)
  /// Takes up reloaded settings, or throws and goes on as it was. The home gets them once every role has.
  func adopt(_ settings: Settings) async throws
}

extension ServiceRole {
  package func restore() async throws {}
  package func adopt(_ settings: Settings) async throws {}
}

extension [any ServiceRole] {
  var inbox: InboxService? { lazy.compactMap { $0 as? InboxService }.first }
  var outbox: OutboxService? { lazy.compactMap { $0 as? OutboxService }.first }
}
