import FerryKit
import Nearby
import NearbyResources
import Platform
import PlatformHTTP

/// Finds LocalSend devices and sends to them. It loads, binds and sends nothing until it is used.
package final class LocalSendRoute: Route {
  package let kind: DeviceID.Kind = .localsend
  let station: Station
  private let settings: Settings
  private let pin: String?
  private let records: DeliveryRecords = DeliveryRecords()

  /// `pin` is given to a receiver that asks for one.
  package init(_ settings: Settings, pin: String? = nil) {
    self.settings = settings
    self.pin = pin
    station = Station(settings)
  }

  package func discover(_ found: @escaping @Sendable ([Sighting]) -> Void) async throws {
    try await withStation { _ in
      try await station.lookAround()
      for await sightings in station.roster.changes { found(sightings) }
    }
  }

  package func identify(_ text: String) async throws -> Sighting {
    let address: Address = try Address(text, defaultPort: Beacon.port)
    return try await explainingFailure(at: address) {
      let device: RemoteDevice = try RemoteDevice(at: address, pinning: nil, as: try await station.identity())
      guard case (let alias, let fingerprint?) = try await device.identify() else {
        throw NearbyError(.untrusted, "\(address) showed no certificate")
      }
      return Sighting(device: Device(id: fingerprint.id, name: alias), addresses: [address.description])
    }
  }

  package func deliver(
    _ resource: Resource, to id: DeviceID, at text: String, transfer: TrackedTransfer, limit: RateLimit?
  ) async throws -> Receipt {
    let address: Address = try Address(text, defaultPort: Beacon.port)
    let key: DeliveryRecords.Key = DeliveryRecords.Key(resource: resource.id, device: Fingerprint(id))
    let parcel: Parcel = try Parcel(resource)
    let identity: LocalSendIdentity = try await station.identity()
    let receipt: Receipt = try await explainingFailure(at: address) {
      try await withStation { port in
        try await Delivery(
          parcel: parcel, device: try RemoteDevice(at: address, pinning: key.device, as: identity),
          own: identity.info(port: port), pin: pin, record: records.record(for: key),
          sessions: station.outgoing,
          transfer: transfer, limit: limit
        ).run()
      }
    }
    records.forget(key)
    return receipt
  }

  private func withStation<Value>(_ body: (_ port: UInt16) async throws -> Value) async throws -> Value {
    let port: UInt16 = try await station.acquire()
    do {
      let value: Value = try await body(port)
      await station.release()
      return value
    } catch {
      await station.release()
      throw error
    }
  }

  private func explainingFailure<Value>(at address: Address, _ body: () async throws -> Value) async throws
    -> Value
  {
    do {
      return try await body()
    } catch let failure as HTTPFailure {
      let (code, advice): (NearbyError.Code, String) =
        switch failure.kind {
        case .wrongCertificate:
          (.untrusted, " Nothing was sent. If the app was reinstalled, forget it and trust it anew.")
        case .unreachable: (.unreachable, " Open LocalSend on it.")
        case .handshake:
          (.unreachable, " Ferry sends only with encryption: check that it is on in LocalSend's settings.")
        case .broken: (.connectionLost, "")
        case .replyTooLarge: (.protocolViolation, "")
        case .setup, .badURL: (.invalidArgument, "")
        }
      if code == .untrusted || code == .unreachable { station.roster.remove(address) }
      throw NearbyError(code, "cannot use LocalSend at \(address): \(failure).\(advice)")
    }
  }
}
