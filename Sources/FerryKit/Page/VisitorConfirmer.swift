import FerryHome

/// A transport to visitors that can ask the user to confirm a visitor's code. `Resolver` requires that
/// confirmation, because any browser can claim any name.
package protocol VisitorConfirmer: Transport {
  /// Asks the user to confirm `visitor`, unless the user has done so before or has typed the visitor's code
  /// (`isNamedByCode`). Returns true once the visitor is confirmed, and false if this command cannot ask.
  /// Throws if the user answers no.
  func confirm(_ visitor: Device, isNamedByCode: Bool) async throws -> Bool
}
