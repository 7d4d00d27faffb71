import CFerryAdwaita
import FerryHome
import FerryKit
import NearbyPlatform
import NearbyPlatformHTTP

/// The dialog behind the phone button, which turns the page on and shows its URL and QR code. The page stays
/// on after the dialog closes, unless the user chooses Turn Off.
@MainActor enum PhoneDialog {
  /// The width of the light border that a QR code reader needs, in modules.
  private static let margin: Int = 4
  /// The largest width of the QR code's picture. The picture is rounded down to whole pixels for each module.
  private static let pixels: Int = 240

  static func show(over window: Widget, commands: Commands) async throws {
    let page = PageClient(try await commands.supervisor.home)
    guard let url = try await page.open().first else { return }
    let layout = Layout(PackageResources.phone_ui)
    let picture: Object = texture(of: try QRCode(url))
    layout["code"].set("paintable", picture)
    gtk_image_set_pixel_size(layout["code"].pointer(), gdk_texture_get_width(picture.pointer()))
    layout["url"].set("label", url)
    layout["caution"].set("label", PageClient.caution.asSentence)
    layout["copy"].on("clicked") { commands.copy(url) }
    let dialog = Dialog(
      over: window, "Connect a Phone",
      "Scan this with a phone on the same network. It can then send and receive while its page is open.",
      action: "Turn _Off", isDestructive: true, closeLabel: "_Done", content: layout["box"])
    // The dialog closes when a new visitor arrives, because it would cover that visitor's tile and first
    // offer.
    let scene: Watched<Scene> = commands.supervisor.scene
    let earlier: Set<DeviceID> = scene.value.visitors
    let isTurnedOff: Bool = try await race(
      { try await dialog.ask() },
      {
        try await scene.wait { !$0.visitors.isSubset(of: earlier) }
        return false
      })
    if isTurnedOff { try await page.close() }
  }

  /// Draws `code` in black on white, as a texture with three bytes for each pixel.
  private static func texture(of code: QRCode) -> Object {
    let modules: Int = code.width + 2 * margin
    let scale: Int = max(pixels / modules, 1)
    let side: Int = modules * scale
    let colours: [UInt8] = (0..<side * side * 3).map { byteIndex in
      let pixel: Int = byteIndex / 3
      let x: Int = pixel % side / scale - margin
      let y: Int = pixel / side / scale - margin
      return code.isDark(x: x, y: y) ? 0 : 255
    }
    let bytes: OpaquePointer = g_bytes_new(colours, gsize(colours.count))
    defer { g_bytes_unref(bytes) }
    return Object(
      taking: gdk_memory_texture_new(Int32(side), Int32(side), GDK_MEMORY_R8G8B8, bytes, gsize(side * 3)))
  }
}
