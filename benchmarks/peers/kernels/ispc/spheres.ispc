#define FAR 3.4028235e38f

struct Sphere {
    float x, y, z, radius, albedo;
};

task void row(const uniform Sphere scene[], uniform float image[], uniform int count,
              uniform int width, uniform int height) {
    uniform int y = taskIndex;
    uniform float py = (uniform float)y / height - 0.5f;
    foreach (x = 0 ... width) {
        float px = (float)x / width - 0.5f;
        float length = sqrt(px * px + py * py + 1.0f);
        float rx = px / length, ry = py / length, rz = 1.0f / length;
        float nearest = FAR;
        int hit = -1;
        for (uniform int i = 0; i < count; i++) {
            uniform Sphere s = scene[i];
            float along = s.x * rx + s.y * ry + s.z * rz;
            float discriminant =
                along * along - (s.x * s.x + s.y * s.y + s.z * s.z - s.radius * s.radius);
            cif (discriminant > 0.0f) {
                float distance = along - sqrt(discriminant);
                if ((distance > 0.0f) & (distance < nearest)) {
                    nearest = distance;
                    hit = i;
                }
            }
        }
        float shade = 0.1f;
        // Neighbouring rays mostly meet one sphere, so this is quicker than five gathers.
        foreach_unique (i in hit) {
            if (i >= 0) {
                uniform Sphere s = scene[i];
                float facing = (s.x - rx * nearest) * rx + (s.y - ry * nearest) * ry +
                               (s.z - rz * nearest) * rz;
                shade += s.albedo * facing / s.radius;
            }
        }
        image[y * width + x] = shade;
    }
}

export void spheres(const uniform Sphere scene[], uniform float image[], uniform int count,
                    uniform int width, uniform int height) {
    launch[height] row(scene, image, count, width, height);
}
