import FerryHome

/// One long-running job of a service, such as receiving, watching the outbox or running a gateway. A command
/// passes its roles to `Service.serve`, which restores them all and then runs them concurrently.
///
/// Set-up that can fail belongs in the initializer, so that the `ready` event is reported only once the role
/// works.
package protocol ServiceRole: Sendable {
  /// Loads the stored records that this role is responsible for. No other command steers records during the
  /// call.
  func restore() async throws
  /// Does the role's work until the task is cancelled. Returning or throwing ends the whole service.
  func run() async throws
  /// Adds what this role serves to `status`, which is shown by the `ready` event and by `ferry status`.
  func describe(in status: inout ServiceStatus)
  /// Applies reloaded settings, or throws and keeps the old settings. `Home.settings` changes only after
  /// every role has applied the new settings.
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
