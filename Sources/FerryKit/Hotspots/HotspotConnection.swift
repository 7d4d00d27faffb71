/// A connection over a hotspot that was made for it. `BluetoothRoute` creates it, and closing it ends the
/// hotspot.
struct HotspotConnection: WrappedConnection {
  let base: any DeviceConnection
  let endHotspot: @Sendable () -> Void

  func close() {
    base.close()
    endHotspot()
  }
}
